// Fences between a store and a later load, and ways to have another thread's paid for by this one.
#pragma once

#include <atomic>

namespace porpoise::os {

/// Orders earlier stores before later loads, in cached memory.
inline void store_load_fence() noexcept {
#if defined(__x86_64__)
  // As good as mfence for cached memory, and much cheaper.
  asm volatile("lock addl $0, -4(%%rsp)" ::: "memory", "cc");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// The same for write-combined memory, whose buffers it drains.
inline void device_fence() noexcept {
#if defined(__x86_64__)
  asm volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
  asm volatile("dsb sy" ::: "memory");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// The cheap partner of the two barriers below: it only restrains the compiler.
inline void compiler_fence() noexcept { std::atomic_signal_fence(std::memory_order_seq_cst); }

/// Lets process_barrier() use the kernel's fast way. Takes milliseconds once there are threads.
void prepare_process_barrier() noexcept;

/// Makes every thread of this process run a full fence.
void process_barrier() noexcept;

/// Lets host_barrier() in any process reach this one, which a real-time program does not want.
/// Returns whether the kernel agreed. Takes milliseconds once there are threads.
bool join_host_barrier() noexcept;

/// Makes every thread of every process that has joined run a full fence.
void host_barrier() noexcept;

}  // namespace porpoise::os
