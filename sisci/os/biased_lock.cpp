#include "sisci/os/biased_lock.hpp"

#include <chrono>
#include <thread>

namespace porpoise::os {

void BiasedLock::lock() {
  visitors_.lock();
  wanted_.store(true, std::memory_order_relaxed);
  process_barrier();  // pairs with the compiler_fence() in Resident
  while (occupied_.load(std::memory_order_acquire)) {
    std::this_thread::sleep_for(std::chrono::microseconds(1));
  }
}

void BiasedLock::unlock() {
  wanted_.store(false, std::memory_order_release);
  visitors_.unlock();
}

void BiasedLock::yield_to_visitor() noexcept {
  occupied_.store(false, std::memory_order_release);
  const std::lock_guard no_visitor(visitors_);
  occupied_.store(true, std::memory_order_relaxed);
}

}  // namespace porpoise::os
