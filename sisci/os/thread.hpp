// Threads that a library may run inside somebody else's program.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <csignal>
#include <functional>
#include <porpoise/error.hpp>
#include <span>

namespace porpoise::os {

/// The given CPUs, or if there are none, those of the calling thread.
Result<cpu_set_t> cpu_set_of(std::span<const int> cpus);

/// Holds off pthread_cancel(), for code that could not survive unwinding at a system call.
class NoCancellation {
 public:
  NoCancellation() noexcept { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { ::pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

/// Holds off every signal from this thread.
class NoSignals {
 public:
  NoSignals() noexcept;
  NoSignals(const NoSignals&) = delete;
  NoSignals& operator=(const NoSignals&) = delete;
  ~NoSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// A named thread with every signal blocked. Its owner makes the body return before destroying it.
class Thread {
 public:
  static Result<Thread> start(const char* name, const cpu_set_t& cpus, std::function<void()> body);

  Thread(Thread&& other) noexcept
      : thread_(other.thread_), owned_(std::exchange(other.owned_, false)) {}
  Thread& operator=(Thread&&) = delete;

  /// Joins, unless the thread is destroying itself.
  ~Thread();

  /// Lets it end by itself.
  void detach() noexcept;

  [[nodiscard]] bool is_current() const noexcept {
    return ::pthread_equal(thread_, ::pthread_self()) != 0;
  }

 private:
  explicit Thread(pthread_t thread) noexcept : thread_(thread) {}

  pthread_t thread_;
  bool owned_ = true;
};

}  // namespace porpoise::os
