// The thread that runs one segment's or interrupt's callback.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "sisci/c/library.hpp"

namespace porpoise::c {

/// Each has its own, since SISCI programs let one callback wait for another.
class CallbackThread {
 public:
  /// Waits for one thing and passes it to deliver(). Returns whether to go on.
  using Step = std::function<bool()>;

  /// Repeats `step`, which must keep this object alive.
  Result<> start(const cpu_set_t& cpus, Step step);

  /// Runs the program's callback, and returns whether it wants more.
  bool deliver(const std::function<sci_callback_action_t()>& callback);

  /// Fails while a callback takes what the caller wants to wait for.
  [[gnu::always_inline]] Result<> require_none() {
    return active_.load(std::memory_order_acquire) ? require_cancelled() : Result<>();
  }

  /// No callback starts after this, and one that runs gets some time to return.
  void silence();
  /// For after silence(), once the step's wait has been cancelled.
  void finish();

 private:
  using Lock = std::unique_lock<std::mutex>;

  [[gnu::cold]] Result<> require_cancelled();
  void await_return(Lock& lock, std::chrono::milliseconds limit);

  std::mutex mutex_;
  std::condition_variable returned_;
  std::optional<os::Thread> thread_;
  std::atomic<bool> active_ = false;
  bool in_callback_ = false;
  bool silenced_ = false;
};

/// Gives the caller a handle to `object`, and then starts its callbacks if `step` is set.
template <class T>
Result<> publish(const std::shared_ptr<T>& object, const Descriptor& descriptor,
                 typename T::Handle* handle, CallbackThread::Step step) {
  const typename T::Handle added = TRY(add(object, descriptor.token));
  *handle = added;
  Result<> started =
      step ? object->callbacks.start(descriptor.node->cpus, std::move(step)) : Result<>();
  if (!started) {
    table::close(object->token);
  }
  return started;
}

/// Programs pass a function without the flag, and rely on it never running.
template <class Callback>
bool wants_callback(unsigned flags, Callback callback) {
  return has(flags, SCI_FLAG_USE_CALLBACK) && callback != nullptr;
}

}  // namespace porpoise::c
