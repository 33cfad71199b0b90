#include "sisci/c/turns.hpp"

namespace porpoise::c {

Result<Timeout> Turns::queue(const Timeout& timeout) {
  const Timeout::Clock::time_point deadline = timeout.deadline();
  std::unique_lock lock(mutex_);
  if (is_favourite()) {
    return refuse(SCI_ERR_BUSY, "a signal handler cannot use the handle that it has interrupted");
  }
  if (favourite_ == nullptr) {
    favourite_ = this_thread();  // From its next turn on.
  } else if (favourite_.exchange(this) != this) {
    os::process_barrier();  // pairs with the compiler_fence() calls of the favourite
  }
  const auto is_free = [this] {
    // pairs with the release in leave_as_favourite()
    return !taken_ && !favourite_inside_.load(std::memory_order_acquire);
  };
  if (!freed_.wait_until(lock, deadline, is_free)) {
    return fail_fixed(Errc::timed_out, "timed out while another thread waited on the same handle");
  }
  taken_ = true;
  return Timeout(deadline);
}

void Turns::leave_queue() noexcept {
  const std::lock_guard lock(mutex_);
  taken_ = false;
  freed_.notify_all();
}

void Turns::wake_queue() noexcept {
  const std::lock_guard lock(mutex_);
  freed_.notify_all();
}

}  // namespace porpoise::c
