#include "supersockets/preload/registrations.hpp"

#include <poll.h>

#include <algorithm>

namespace porpoise::sockets {
namespace {

constexpr std::uint32_t kReadable = EPOLLIN | EPOLLRDNORM;
constexpr std::uint32_t kWritable = EPOLLOUT | EPOLLWRNORM;

bool is_edge(const Readiness& before, const Readiness& now) {
  return (now.events & ~before.events & ~kReadable) != 0 ||
         ((now.events & kReadable) != 0 && now.arrivals != before.arrivals) ||
         ((now.events & kWritable) != 0 && now.refusals != before.refusals);
}

long put_in_kernel(Registration& registration) {
  const long result = registration.set.control(EPOLL_CTL_ADD, registration.fd, registration.event);
  registration.in_kernel = true;
  return result;
}

bool may_have_reported_edge(const Registration& registration, int socket) {
  pollfd entry{.fd = socket, .events = static_cast<short>(registration.event.events), .revents = 0};
  return registration.is_edge_triggered() &&
         registration.set.waits() != registration.waits_before && ::poll(&entry, 1, 0) != 0;
}

}  // namespace

void Registration::take_from_kernel(std::optional<Readiness> known) {
  if (std::exchange(in_kernel, false)) {
    set.control(EPOLL_CTL_DEL, fd, {});
    reported = known;
  }
}

std::uint32_t Registration::take(const Readiness& now) noexcept {
  if (reported) {
    reported->events &= now.events;
  }
  if (now.events == 0 || (is_edge_triggered() && reported && !is_edge(*reported, now))) {
    return 0;
  }
  reported = now;
  spent = (event.events & EPOLLONESHOT) != 0;
  return now.events;
}

bool Registrations::any_has(int fd) const noexcept {
  return std::ranges::any_of(all_, [&](auto& each) { return each.fd == fd && each.set.is_open(); });
}

bool Registrations::any_is_in(const SetRef& set) const noexcept {
  return std::ranges::find(all_, set, &Registration::set) != all_.end();
}

bool Registrations::any_is_exposed() const noexcept {
  return std::ranges::any_of(all_, [](auto& each) { return each.set.is_exposed(); });
}

bool Registrations::any_is_in_kernel() const noexcept {
  return std::ranges::any_of(all_, [](auto& each) { return each.in_kernel && each.set.is_open(); });
}

long Registrations::control(const SetRef& set, int operation, int fd, const epoll_event& event,
                            bool ours) {
  std::erase_if(all_, [](const Registration& each) { return !each.set.is_open(); });
  auto known =
      std::ranges::find_if(all_, [&](auto& one) { return one.set == set && one.fd == fd; });
  const bool is_known = known != all_.end();
  if (!ours && (!is_known || known->in_kernel)) {
    if (const long result = set.control(operation, fd, event); result != 0) {
      return result;
    }
    if (is_known) {
      all_.erase(known);
    }
    if (operation != EPOLL_CTL_DEL) {
      all_.push_back({.set = set, .fd = fd, .event = event, .waits_before = set.waits()});
    }
    return 0;
  }
  if (is_known == (operation == EPOLL_CTL_ADD)) {
    return is_known ? -EEXIST : -ENOENT;
  }
  if (is_known) {
    known->take_from_kernel();
    all_.erase(known);
  }
  if (operation == EPOLL_CTL_DEL) {
    return 0;
  }
  all_.push_back({.set = set, .fd = fd, .event = event, .in_kernel = false});
  return ours ? 0 : put_in_kernel(all_.back());
}

bool Registrations::alert(Socket& socket, std::uint8_t bell) const {
  return std::ranges::all_of(all_, [&](auto& each) { return each.set.add_member(socket, bell); });
}

void Registrations::take_over(int socket) {
  for (Registration& each : all_) {
    if ((each.event.events & EPOLLONESHOT) == 0 && !may_have_reported_edge(each, socket)) {
      each.take_from_kernel();
    }
  }
}

bool Registrations::any_awaits_wait() const noexcept {
  return std::ranges::any_of(all_,
                             [](auto& each) { return each.awaits_wait() && each.set.is_open(); });
}

void Registrations::hand_back() {
  for (Registration& each : all_) {
    if (!each.in_kernel && !each.spent) {
      put_in_kernel(each);
    }
  }
}

void Registrations::set_aside_in_child() {
  inherited_.insert(inherited_.end(), all_.begin(), all_.end());
  all_.clear();
}

bool Registrations::any_is_inherited_in(const SetRef& set) const noexcept {
  return std::ranges::find(inherited_, set, &Registration::set) != inherited_.end();
}

void Registrations::adopt(const SetRef& set, bool reinstates) {
  for (Registration& each : inherited_) {
    if (each.set == set && reinstates && !each.spent) {
      put_in_kernel(each);
    }
    if (each.set == set) {
      all_.push_back(each);
    }
  }
  std::erase_if(inherited_, [&](const Registration& each) { return each.set == set; });
}

void Registrations::clear(bool from_kernel) {
  if (from_kernel) {
    std::ranges::for_each(all_, [](Registration& each) { each.take_from_kernel(); });
  }
  all_.clear();
  inherited_.clear();
}

}  // namespace porpoise::sockets
