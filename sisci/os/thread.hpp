// Threads that a library may run inside somebody else's program.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <functional>
#include <porpoise/error.hpp>
#include <span>

namespace porpoise::os {

/// The given CPUs, or if there are none, those of the calling thread.
Result<cpu_set_t> cpu_set_of(std::span<const int> cpus);

/// A named thread with every signal blocked. Its owner makes the body return before destroying it.
class Thread {
 public:
  static Result<Thread> start(const char* name, const cpu_set_t& cpus, std::function<void()> body);

  Thread(Thread&& other) noexcept
      : thread_(other.thread_), owned_(std::exchange(other.owned_, false)) {}
  Thread& operator=(Thread&&) = delete;

  /// Joins, unless the thread is destroying itself.
  ~Thread();

  [[nodiscard]] bool is_current() const noexcept {
    return ::pthread_equal(thread_, ::pthread_self()) != 0;
  }

 private:
  explicit Thread(pthread_t thread) noexcept : thread_(thread) {}

  pthread_t thread_;
  bool owned_ = true;
};

}  // namespace porpoise::os
