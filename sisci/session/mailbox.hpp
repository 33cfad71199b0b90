// A queue from the service thread to the program, which can wait on it or poll it.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "sisci/os/doorbell.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::detail {

/// Safe from any thread.
template <class T>
class Mailbox {
 public:
  /// Drops the oldest item if `capacity` are queued, and says whether it did.
  bool put(T item, std::size_t capacity = SIZE_MAX) {
    const std::lock_guard lock(mutex_);
    if (closed_) {
      return false;
    }
    const bool full = items_.size() >= capacity;
    if (full) {
      items_.pop_front();
    }
    items_.push_back(std::move(item));
    readable_.set(true);
    changed_.notify_all();
    return full;
  }

  Result<T> take(const Timeout& timeout, const char* timed_out_text) {
    std::unique_lock lock(mutex_);
    const auto ready = [this] { return closed_ || failure_ || !items_.empty(); };
    if (!ready() && (timeout.is_zero() || !changed_.wait_until(lock, timeout.deadline(), ready))) {
      return fail_fixed(Errc::timed_out, timed_out_text);
    }
    if (closed_) {
      return fail_fixed(Errc::cancelled, "this program has closed what it was waiting on");
    }
    if (items_.empty()) {
      return Failure(failure_.value());
    }
    T item = std::move(items_.front());
    items_.pop_front();
    readable_.set(failure_ || !items_.empty());
    return item;
  }

  /// Nothing more will come: once the queue is empty, take() gives `error`.
  void run_dry(Error error) {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(error);
    readable_.set(true);
    changed_.notify_all();
  }

  /// Ends all waits, now and later, and returns what was left.
  std::deque<T> close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    readable_.set(true);
    changed_.notify_all();
    return std::exchange(items_, {});
  }

  Result<int> descriptor() {
    const std::lock_guard lock(mutex_);
    return readable_.descriptor();
  }

  [[nodiscard]] std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return items_.size();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> items_;
  os::PollableFlag readable_;
  std::optional<Error> failure_;
  bool closed_ = false;
};

}  // namespace porpoise::detail
