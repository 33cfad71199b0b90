#include "supersockets/preload/bells.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>

namespace porpoise::sockets {

constinit Forever<Bells> bells;

namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local std::optional<std::uint8_t> thread_bell;
[[gnu::tls_model("initial-exec")]] constinit thread_local const Bed* last_bed = nullptr;

void add_zero(int eventfd) {
  constexpr eventfd_t kZero = 0;
  std::ignore = ::write(eventfd, &kZero, sizeof kZero);
}

}  // namespace

void Pull::ring(const void* far_inbox) const {
  if (request == 0) {
    add_zero(fd.get());
  } else {
    ::ioctl(fd.get(), request, far_inbox);
  }
}

bool Bells::create(std::uint8_t bell) {
  return bells_[bell] ||
         bells_[bell].copy_of(os::Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)).get());
}

std::optional<std::uint8_t> Bells::own_bell() {
  const std::lock_guard hold(lock);
  if (!thread_bell) {
    thread_bell = static_cast<std::uint8_t>(threads_++ % kBells);
  }
  return closers_ == 0 && create(*thread_bell) ? thread_bell : std::nullopt;
}

void Bells::ring(BellMask mask) {
  const std::lock_guard hold(lock);
  for (std::uint8_t bell = 0; bell < kBells && free_beds_.size() != beds_.size(); ++bell) {
    if ((mask >> bell & 1) != 0 && bells_[bell]) {
      add_zero(bells_[bell].get());
    }
  }
}

std::shared_ptr<Pull> Bells::pull_for(const Message& lease, int fd) {
  const std::lock_guard hold(lock);
  std::erase_if(pulls_, [](const auto& pull) { return pull.expired(); });
  for (const auto& known : pulls_) {
    if (auto pull = known.lock(); pull && pull->name == lease.pull_name) {
      return pull;
    }
  }
  auto pull = std::make_shared<Pull>();
  pull->name = lease.pull_name;
  pull->request = lease.pull_request;
  if (!pull->fd.copy_of(fd)) {
    return nullptr;
  }
  pulls_.push_back(pull);
  return pull;
}

Bed* Bells::take_bed() {
  std::unique_lock hold(lock);
  if (closers_ != 0 || std::ranges::none_of(bells_, &PrivateFd::operator bool)) {
    return nullptr;
  }
  if (free_beds_.empty()) {
    auto bed = std::make_unique<Bed>();
    if (!bed->epoll.copy_of(os::Fd(::epoll_create1(EPOLL_CLOEXEC)).get())) {
      return nullptr;
    }
    free_beds_.push_back(beds_.emplace_back(std::move(bed)).get());
  }
  // The one that this thread had last probably watches the right bells already.
  const auto chosen = std::min(std::ranges::find(free_beds_, last_bed), free_beds_.end() - 1);
  Bed* const bed = std::exchange(*chosen, free_beds_.back());
  free_beds_.pop_back();
  hold.unlock();
  last_bed = bed;
  if (std::exchange(bed->was_rung, false)) {
    std::array<epoll_event, kBells> rings;
    ::epoll_wait(bed->epoll.get(), rings.data(), kBells, 0);
  }
  return bed;
}

bool Bells::watch(Bed& bed, BellMask mask) {
  // Every sleeper has some bell, for news of the process's own.
  for (std::uint8_t bell = 0; mask == 0 && bell < kBells; ++bell) {
    mask = bells_[bell] ? 1U << bell : 0;
  }
  while (bed.watched != mask) {
    const auto bell = static_cast<std::uint8_t>(std::countr_zero(bed.watched ^ mask));
    // One of the two always holds, whatever a peer has done to the count.
    epoll_event rung{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {}};
    const int change = (mask >> bell & 1) != 0 ? EPOLL_CTL_ADD : EPOLL_CTL_DEL;
    if (::epoll_ctl(bed.epoll.get(), change, descriptor(bell), &rung) != 0) {
      return false;
    }
    bed.watched ^= 1U << bell;
  }
  return true;
}

void Bells::give_back(Bed& bed) {
  const std::lock_guard hold(lock);
  free_beds_.push_back(&bed);
}

void Bells::close() {
  constexpr timespec kNap{.tv_sec = 0, .tv_nsec = 100'000};
  const std::lock_guard hold(lock);
  ++closers_;
  while (free_beds_.size() != beds_.size()) {
    const Unlocked meanwhile(&lock);
    ring();
    ::ppoll(nullptr, 0, &kNap, nullptr);
  }
  free_beds_.clear();
  beds_.clear();
  std::ranges::for_each(bells_, &PrivateFd::reset);
}

void Bells::reopen() {
  const std::lock_guard hold(lock);
  --closers_;
}

void Bells::forget_in_child() {
  free_beds_.clear();
  beds_.clear();
  pulls_.clear();
  threads_ = 0;
  thread_bell.reset();
}

}  // namespace porpoise::sockets
