#include "supersockets/preload/socket.hpp"

#include <fcntl.h>

#include "supersockets/preload/obstacles.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {

namespace {

using namespace std::chrono_literals;

constinit std::atomic<std::uint64_t> last_id = 0;

Duration time_limit(int socket, int name) {
  const timeval limit = tcp::option<timeval>(socket, SOL_SOCKET, name).value_or(timeval{});
  const Duration span = to_duration({.tv_sec = limit.tv_sec, .tv_nsec = limit.tv_usec * 1000});
  return span != Duration::zero() ? span : kNoLimit;
}

/// Searches at most once a second.
bool process_has_foreign_event_loop() {
  static constinit std::atomic<Time> searched{};
  static constinit std::atomic<bool> found = false;
  if (const Time now = Clock::now(); searched.load() == Time{} || now - searched.load() > 1s) {
    found = has_foreign_event_loop();
    searched = now;
  }
  return found;
}

}  // namespace

SocketId new_socket_id() noexcept { return SocketId{++last_id}; }

void Socket::open(int fd) {
  state_.id = new_socket_id();
  add_descriptor(fd);
}

void Socket::add_descriptor(int fd) {
  state_.descriptors.push_back(fd);
  table.set(fd, this);
}

void Socket::remove_descriptor(int fd) {
  // The kernel keeps such a registration, and nobody could put it back there.
  if (state_.descriptors.size() > 1 && state_.registrations.any_has(fd)) {
    pin(Reason::epoll);
  }
  if (table.find(fd) != this) {
    return;
  }
  table.set(fd, nullptr);
  if (state_.descriptors.size() == 1) {
    // The broker's duplicate would keep them alive; but so does another user, who may need them.
    state_.registrations.clear(is_engaged() && !state_.share.is_contested());
    if (state_.users > 1) {
      keeper_.copy_of(fd);
    } else if (is_engaged()) {
      leave_before_close();
    }
  }
  std::erase(state_.descriptors, fd);
  if (!state_.descriptors.empty()) {
    tend_lease();
  }
}

void Socket::note_lost_descriptor(int fd) {
  state_.pinned = Reason::system_call;
  state_.registrations.clear(false);
  std::erase(state_.descriptors, fd);
  table.set(fd, nullptr);
  release(state_.descriptors.empty() ? Reason::closed : Reason::system_call);
}

void Socket::close() {
  if (is_engaged() && keeper_) {
    leave_before_close();
    if (state_.users > 1) {
      --state_.users;  // Another user has come meanwhile, and will get here.
      return;
    }
  }
  recycle();  // Whoever takes it from the pool waits for its lock.
  state_.share.unclaim();
  keeper_.reset();
  // Keeping the vector's memory saves a short connection an allocation.
  std::vector<int> descriptors = std::move(state_.descriptors);
  state_ = {};
  state_.descriptors = std::move(descriptors);
  plain_.store(false, std::memory_order_relaxed);
  attended_.store(false, std::memory_order_relaxed);
}

void Socket::end_errand(Errand errand, std::size_t moved) {
  // A fork inside a signal handler has reset the count under this call.
  errands(errand) -= errands(errand) != 0 ? 1U : 0U;
  note_in_kernel(errand, moved);
  if (has_lease()) {
    tend_lease();
  }
}

void Socket::note_refusal() {
  ++state_.refusals;
  if (has_threads() && is_served()) {
    state_.registrations.alert(*this, state_.bell);
  }
}

void Socket::refresh_blocking() {
  const int fd = descriptor();
  state_.blocking = {.nonblocking = (::fcntl(fd, F_GETFL) & O_NONBLOCK) != 0,
                     .receive_limit = time_limit(fd, SO_RCVTIMEO),
                     .send_limit = time_limit(fd, SO_SNDTIMEO)};
}

long Socket::control_epoll(const SetRef& set, int operation, int fd, const epoll_event& event) {
  if (set.is_inherited()) {
    adopt_registrations_in(set);
  }
  tend();
  // The other processes that have both the set and the socket would not know of the change.
  const bool is_unknown_to_others =
      set.is_inherited() && state_.share && operation == EPOLL_CTL_ADD;
  if ((event.events & EPOLLEXCLUSIVE) != 0 || is_unknown_to_others) {
    pin(Reason::epoll);
  }
  const long result = state_.registrations.control(set, operation, fd, event, is_served());
  if (result == 0 && operation != EPOLL_CTL_DEL && is_attended()) {
    if (!set.add_member(*this, state_.bell)) {
      demote(Reason::epoll);
    } else if (is_served()) {
      tend();
    }
  }
  return result;
}

void Socket::adopt_registrations_in(const SetRef& set) {
  if (state_.registrations.any_is_inherited_in(set)) {
    demote(Reason::epoll);
    state_.registrations.adopt(set, state_.share.was_offered());
  }
}

bool Socket::is_watched() const noexcept {
  return state_.users != 0 || !state_.registrations.empty() ||
         state_.errands != decltype(state_.errands){};
}

bool Socket::is_awaited_in_kernel() noexcept {
  return errands(Errand::read) + errands(Errand::poll) != 0 ||
         state_.registrations.any_is_in_kernel();
}

void Socket::mark_pinned(Reason reason) noexcept {
  if (state_.pinned == Reason::none) {
    state_.pinned = reason;
  }
  state_.share.pin();
}

void Socket::pin(Reason reason) {
  mark_pinned(reason);
  demote(reason);
}

Reason Socket::common_obstacle() const {
  if (state_.pinned != Reason::none) {
    return state_.pinned;
  }
  if (state_.share.is_contested()) {
    return Reason::shared;
  }
  if (state_.registrations.any_is_exposed()) {
    return Reason::epoll;
  }
  return process_has_foreign_event_loop() ? Reason::system_call : Reason::none;
}

void Socket::watch_in_kernel(std::uint32_t wanted, std::uint32_t ready, Vigil& vigil) const {
  if (!vigil.arming) {
    return;
  }
  // The caller sleeps despite what is ready only if it has reported that. The kernel would not
  // let it, so it looks for the next edge by the clock.
  vigil.nap_at_most(ready != 0 ? 10ms : kNoLimit);
  if ((ready & kTrouble) == 0) {
    vigil.descriptors.push_back({descriptor(), static_cast<short>(wanted & ~ready), 0});
  }
}

bool Socket::needs_share() const noexcept {
  return is_open() && !state_.share && (state_.pinned == Reason::none || is_engaged());
}

void Socket::prepare_fork(Share share) {
  note_fork();
  if (needs_share() && !share) {
    state_.pinned = Reason::shared;
    release(Reason::shared);
  } else if (needs_share()) {
    state_.share = std::move(share);
    if (is_engaged() || is_watched()) {
      state_.share.claim();
    }
    if (is_engaged()) {
      state_.share.note_offered();
    }
    if (has_lease()) {
      state_.share.begin_lease();
    }
    if (state_.pinned != Reason::none) {
      state_.share.pin();
    }
  } else if (!is_engaged() && !is_watched()) {
    state_.share.unclaim();
  }
}

void Socket::forget_in_child() {
  if (!is_open()) {
    return;
  }
  forget_leases_in_child();
  state_.share.forget_in_child();
  state_.registrations.set_aside_in_child();
  state_.users = state_.yielders = 0;
  state_.errands = {};
  attended_ = false;
  if (state_.descriptors.empty()) {
    close();
  }
}

void KernelErrand::finish() {
  const auto end = [this] {
    const std::lock_guard hold(socket_->lock);
    if (socket_->id() == id_) {
      socket_->end_errand(errand_, moved);
    }
  };
  self.inside ? end() : in_section(end);
}

}  // namespace porpoise::sockets
