// Bounded waits, so that a test neither hangs nor depends on how fast the machine is.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace porpoise::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// For something that must happen. Only a failing test waits this long.
inline constexpr std::chrono::milliseconds kPatience = 30s;
/// For something that must not happen.
inline constexpr std::chrono::milliseconds kMoment = 20ms;

/// Whether `condition` comes true within `limit`.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::milliseconds limit = kPatience);

/// Whether `descriptor` is readable, or turns so within `limit`.
[[nodiscard]] bool readable(int descriptor, std::chrono::milliseconds limit = 0ms);

/// Whether an event loop would come to rest: `arm` says to sleep, and `descriptor` lets it.
[[nodiscard]] bool settles(const std::function<bool()>& arm, int descriptor);

/// How long `work` takes.
Clock::duration time_of(const std::function<void()>& work);

/// Runs `work` on a thread of its own. An exception fails the test.
[[nodiscard]] std::jthread in_background(std::function<void()> work);

/// As in_background(), but returns once the thread sleeps. The test fails if `wait` never sleeps,
/// or if only a timeout of kPatience ends it.
[[nodiscard]] std::jthread asleep_in(std::function<void()> wait);

/// Carries values from callbacks to the test.
template <class T>
class Mailbox {
 public:
  void put(T value) {
    const std::lock_guard lock(mutex_);
    values_.push_back(std::move(value));
    arrived_.notify_one();
  }

  /// The oldest value. Throws if none comes.
  T take() {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, kPatience, [this] { return !values_.empty(); })) {
      throw std::runtime_error("nothing came to the mailbox");
    }
    T value = std::move(values_.front());
    values_.pop_front();
    return value;
  }

  [[nodiscard]] bool empty() const {
    const std::lock_guard lock(mutex_);
    return values_.empty();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<T> values_;
};

}  // namespace porpoise::test
