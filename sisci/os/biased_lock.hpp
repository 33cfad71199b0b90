// A lock that costs its usual holder two plain stores, and its rare visitors a system call.
#pragma once

#include <atomic>
#include <mutex>

#include "sisci/os/barrier.hpp"

namespace porpoise::os {

/// Guards data-path state that the control plane must change now and then. One thread at a time
/// is the resident, which must not block inside; any number may be visitors.
class BiasedLock {
 public:
  class Resident {
   public:
    explicit Resident(BiasedLock& lock) noexcept : lock_(lock) {
      if (!lock_.try_enter()) [[unlikely]] {
        lock_.yield_to_visitor();
      }
    }
    Resident(const Resident&) = delete;
    Resident& operator=(const Resident&) = delete;
    ~Resident() { lock_.leave(); }

   private:
    BiasedLock& lock_;
  };

  /// Runs `act` as the resident and returns what it does, or false if a visitor is in the way.
  /// Unlike Resident it calls nothing, so its caller needs no stack frame.
  template <class Act>
  [[gnu::always_inline]] bool try_as_resident(Act act) noexcept {
    const bool done = try_enter() && act();
    leave();
    return done;
  }

  /// For visitors.
  void lock();
  void unlock();

 private:
  bool try_enter() noexcept {
    occupied_.store(true, std::memory_order_relaxed);
    compiler_fence();  // pairs with the process_barrier() in lock()
    return !wanted_.load(std::memory_order_acquire);
  }
  void leave() noexcept { occupied_.store(false, std::memory_order_release); }
  void yield_to_visitor() noexcept;

  std::atomic<bool> occupied_ = false;
  std::atomic<bool> wanted_ = false;
  std::mutex visitors_;
};

}  // namespace porpoise::os
