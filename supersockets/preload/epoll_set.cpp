#include "supersockets/preload/epoll_set.hpp"

#include <algorithm>

namespace porpoise::sockets {

constinit Forever<Pool<EpollSet>> epoll_sets;

namespace {

// Neither a pointer nor a small number, which are what programs put there.
constexpr std::uint64_t kRecallData = 0xA55A'504F'5250'0153;

}  // namespace

SetRef SetRef::of(int fd) noexcept {
  auto* set = table.find<EpollSet>(fd);
  return set != nullptr ? SetRef(set, set->generation.load()) : SetRef();
}

bool SetRef::is_open() const noexcept {
  return set_ != nullptr && set_->generation.load(std::memory_order_relaxed) == generation_;
}

template <class Act>
auto SetRef::locked(Act act) const {
  const std::lock_guard hold(set_->lock);
  return is_open() && !set_->descriptors_.empty() ? act(*set_) : decltype(act(*set_))();
}

long SetRef::control(int operation, int fd, epoll_event event) const {
  return locked([&](EpollSet& set) {
    ++set.controls_;
    const long result = from_libc(::epoll_ctl(set.descriptors_.front(), operation, fd, &event));
    ++set.controls_;
    return result;
  });
}

bool SetRef::add_member(Socket& socket, std::uint8_t bell) const {
  return !locked([&](EpollSet& set) {
    if (set.exposed_) {
      return true;
    }
    const bool is_new = std::ranges::find(set.members_, &socket) == set.members_.end();
    if (is_new) {
      set.members_.push_back(&socket);
      set.member_count_ = set.members_.size();
      set.recall_kernel_waiters(bell);
    }
    if (is_new || has_threads()) {
      set.version_.store(set.version_.load() + 1, std::memory_order_relaxed);
    }
    if (set.sleepers_ != 0) {
      bells->ring(set.sleepers_bells_);
    }
    return false;
  });
}

void SetRef::remove_member(const Socket& socket) const {
  locked([&](EpollSet& set) {
    std::erase(set.members_, &socket);
    set.member_count_ = set.members_.size();
    ++set.version_;
  });
}

std::vector<Socket*> SetRef::expose() const {
  return locked([](EpollSet& set) {
    set.exposed_ = true;
    return set.members_;
  });
}

bool SetRef::is_exposed() const noexcept { return is_open() && set_->exposed_; }

bool SetRef::is_inherited() const noexcept {
  return set_->inherited_.load(std::memory_order_relaxed);
}

bool SetRef::is_newly_inherited() const noexcept {
  return set_->is_new_to_us_.load(std::memory_order_relaxed) && set_->is_new_to_us_.exchange(false);
}

bool SetRef::has_members() const noexcept {
  return set_->member_count_.load(std::memory_order_relaxed) != 0;
}

void SetRef::refresh(Members& members) const {
  if (members.version != set_->version_.load(std::memory_order_relaxed)) {
    members.sockets.clear();
    locked([&](EpollSet& set) {
      members.sockets = set.members_;
      members.version = set.version_;
    });
  }
}

std::uint64_t SetRef::waits() const noexcept {
  return set_->waits_.load(std::memory_order_relaxed);
}

void SetRef::note_wait() const noexcept {
  set_->waits_.store(waits() + 1, std::memory_order_relaxed);
}

std::uint64_t SetRef::controls() const noexcept { return set_->controls_.load(); }

std::size_t SetRef::turn() const noexcept { return set_->turn_.load(std::memory_order_relaxed); }

void SetRef::advance_turn(std::size_t steps) const noexcept {
  set_->turn_.store(turn() + steps, std::memory_order_relaxed);
}

bool SetRef::begin_sleep(const Members& members, BellMask mask) const {
  return !locked([&](EpollSet& set) {
    ++set.sleepers_;
    set.sleepers_bells_ |= mask != 0 ? mask : ~BellMask{0};
    return set.version_ != members.version;
  });
}

void SetRef::end_sleep() const {
  locked([](EpollSet& set) {
    if (--set.sleepers_ == 0) {
      set.sleepers_bells_ = 0;
    }
  });
}

std::optional<std::uint32_t> SetRef::enter_kernel() const {
  return locked([](EpollSet& set) -> std::optional<std::uint32_t> {
    if (!set.members_.empty()) {
      return std::nullopt;
    }
    ++set.kernel_waiters_;
    return set.kernel_ticket_;
  });
}

void SetRef::leave_kernel(std::uint32_t ticket) const {
  locked([&](EpollSet& set) {
    if (ticket == set.kernel_ticket_ && --set.kernel_waiters_ == 0) {
      set.end_recall();
    }
  });
}

std::size_t SetRef::without_recall(std::span<epoll_event> events) const {
  const auto end = std::remove_if(events.begin(), events.end(), [](const epoll_event& event) {
    return event.data.u64 == kRecallData;
  });
  if (end != events.end()) [[unlikely]] {
    in_section([&] {
      locked([](EpollSet& set) {
        // A waiter that a signal handler has jumped out of never reports back.
        if (Clock::now() - set.recalled_ > std::chrono::seconds(1)) {
          set.end_recall();
        }
      });
    });
  }
  return static_cast<std::size_t>(end - events.begin());
}

void EpollSet::recall_kernel_waiters(std::uint8_t bell) {
  epoll_event always{.events = EPOLLIN | EPOLLOUT, .data = {.u64 = kRecallData}};
  if (kernel_waiters_ != 0 && recall_fd_ < 0) {
    recall_fd_ = bells->descriptor(bell);
    recalled_ = Clock::now();
    ::epoll_ctl(descriptors_.front(), EPOLL_CTL_ADD, recall_fd_, &always);
  }
}

void EpollSet::end_recall() {
  if (recall_fd_ >= 0) {
    ::epoll_ctl(descriptors_.front(), EPOLL_CTL_DEL, std::exchange(recall_fd_, -1), nullptr);
    kernel_waiters_ = 0;
    ++kernel_ticket_;
  }
}

void EpollSet::add_descriptor(int fd) {
  descriptors_.push_back(fd);
  table.set(fd, this);
}

void EpollSet::remove_descriptor(int fd) {
  table.set(fd, nullptr);
  if (descriptors_.size() > 1) {
    std::erase(descriptors_, fd);
    return;
  }
  end_recall();
  forget_in_child();
  descriptors_.clear();
  exposed_ = inherited_ = is_new_to_us_ = false;
  epoll_sets->give_back(*this);
}

void EpollSet::forget_in_child() {
  members_.clear();
  member_count_ = 0;
  ++version_;
  sleepers_ = kernel_waiters_ = sleepers_bells_ = 0;
  ++kernel_ticket_;
  recall_fd_ = -1;
  inherited_ = is_new_to_us_ = !descriptors_.empty();
}

}  // namespace porpoise::sockets
