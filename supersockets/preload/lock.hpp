// The library's lock. It is held only inside sections, and never across a wait.
//
// The order, outermost first: the mail, births, a socket, an epoll set, the list of engaged
// sockets, the broker's link, the bells, the pools, the private descriptors, the heap.
#pragma once

#include <mutex>

#include "supersockets/preload/thread.hpp"

namespace porpoise::sockets {

class Lock {
 public:
  bool try_lock() noexcept {
    if (has_threads()) {
      return !held_.exchange(true, std::memory_order_acquire);
    }
    return true;
  }

  void lock() noexcept {
    if (!try_lock()) [[unlikely]] {
      wait();
    }
  }

  /// A plain store, which is why waiters yield instead of sleeping on a futex.
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  void wait() noexcept;

  std::atomic<bool> held_ = false;
};

/// Lets go of a lock, if there is one, for a while.
class Unlocked {
 public:
  explicit Unlocked(Lock* lock) noexcept : lock_(lock) {
    if (lock_ != nullptr) {
      lock_->unlock();
    }
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    if (lock_ != nullptr) {
      lock_->lock();
    }
  }

 private:
  Lock* lock_;
};

/// A global that works before our constructors have run, and after our destructors.
template <class T>
union Forever {
  constexpr Forever() : value() {}
  Forever(const Forever&) = delete;
  Forever& operator=(const Forever&) = delete;
  ~Forever() {}  // NOLINT(modernize-use-equals-default): that would be deleted.

  T* operator->() noexcept { return &value; }

  T value;
};

extern constinit Lock heap_lock;

}  // namespace porpoise::sockets
