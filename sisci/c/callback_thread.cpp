#include "sisci/c/callback_thread.hpp"

namespace porpoise::c {
namespace {

// Bounded, since the callback may be waiting for a lock that the thread in silence() holds.
constexpr std::chrono::seconds kReturnLimit{2};
constexpr std::chrono::milliseconds kCancelLimit{100};

}  // namespace

Result<> CallbackThread::start(const cpu_set_t& cpus, Step step) {
  const Lock lock(mutex_);
  if (!silenced_) {
    thread_.emplace(TRY(os::Thread::start("porpoise-sisci", cpus, [step = std::move(step)] {
      while (step()) {
      }
    })));
    active_ = true;
  }
  return {};
}

bool CallbackThread::deliver(const std::function<sci_callback_action_t()>& callback) {
  Lock lock(mutex_);
  if (silenced_) {
    return false;
  }
  in_callback_ = true;
  lock.unlock();
  // Sloppy callbacks return anything.
  const bool goes_on = static_cast<int>(callback()) != SCI_CALLBACK_CANCEL;
  lock.lock();
  in_callback_ = false;
  active_.store(goes_on, std::memory_order_release);  // pairs with the acquire in require_none()
  returned_.notify_all();
  return goes_on;
}

Result<> CallbackThread::require_cancelled() {
  Lock lock(mutex_);
  // The callback may have told this thread of its cancelling just before it returns.
  await_return(lock, kCancelLimit);
  if (active_) {
    return fail_fixed(Errc::invalid_state, "a callback takes what this call would wait for");
  }
  return {};
}

void CallbackThread::silence() {
  Lock lock(mutex_);
  silenced_ = true;
  await_return(lock, kReturnLimit);
}

void CallbackThread::finish() {
  Lock lock(mutex_);
  silenced_ = true;
  std::optional<os::Thread> thread = std::move(thread_);
  thread_.reset();
  if (thread && in_callback_) {
    thread->detach();
  }
  lock.unlock();
}

void CallbackThread::await_return(Lock& lock, std::chrono::milliseconds limit) {
  if (thread_ && !thread_->is_current()) {
    returned_.wait_for(lock, limit, [this] { return !in_callback_; });
  }
}

}  // namespace porpoise::c
