// The C API lets any thread use any handle, where some C++ objects take one thread at a time.
#pragma once

#include <condition_variable>
#include <mutex>

#include "sisci/c/handle_table.hpp"

namespace porpoise::c {

/// A mutex that costs two plain stores for as long as only one thread has ever taken it.
/// Unlike with os::BiasedLock, nobody names that thread, and the holder may block.
class Turns {
 public:
  /// Runs `act` alone, with what is left of `timeout`.
  template <class Act>
  [[gnu::always_inline]] Result<> take(Timeout timeout, Act act) {
    const bool as_favourite = try_as_favourite();
    if (!as_favourite) [[unlikely]] {
      timeout = TRY(queue(timeout));
    }
    const Turn turn{*this, as_favourite};
    return act(timeout);
  }

 private:
  struct Turn {
    Turns& turns;
    bool as_favourite;

    [[gnu::always_inline]] ~Turn() {
      if (as_favourite) [[likely]] {
        turns.leave_as_favourite();
      } else {
        turns.leave_queue();
      }
    }
  };

  static const void* this_thread() noexcept { return &table::next_claim; }
  [[nodiscard]] bool is_favourite() const noexcept {
    return favourite_.load(std::memory_order_relaxed) == this_thread();
  }

  [[gnu::always_inline]] bool try_as_favourite() noexcept {
    if (!is_favourite() || favourite_inside_.load(std::memory_order_relaxed)) [[unlikely]] {
      return false;
    }
    favourite_inside_.store(true, std::memory_order_relaxed);
    os::compiler_fence();  // pairs with the process_barrier() in queue()
    if (!is_favourite()) [[unlikely]] {
      leave_as_favourite();
      return false;
    }
    return true;
  }

  [[gnu::always_inline]] void leave_as_favourite() noexcept {
    favourite_inside_.store(false, std::memory_order_release);  // pairs with the acquire in queue()
    os::compiler_fence();  // pairs with the process_barrier() in queue()
    if (!is_favourite()) [[unlikely]] {
      wake_queue();
    }
  }

  [[gnu::cold]] Result<Timeout> queue(const Timeout& timeout);
  [[gnu::cold]] void leave_queue() noexcept;
  [[gnu::cold]] void wake_queue() noexcept;

  std::atomic<const void*> favourite_ = nullptr;  // Once a second thread has come, `this`.
  std::atomic<bool> favourite_inside_ = false;
  bool taken_ = false;  // By a thread that queued.
  std::mutex mutex_;
  std::condition_variable freed_;
};

}  // namespace porpoise::c
