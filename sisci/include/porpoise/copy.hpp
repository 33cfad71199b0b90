// The tuned copy path and the CPU's fences, for programs that work on mapped pointers.
#pragma once

#include <atomic>
#include <cstddef>
#include <porpoise/handle.hpp>

namespace porpoise {

/// Like memcpy, with the widest vectors that this CPU has, and streaming stores for sizes that
/// would only flush the cache.
PORPOISE_API void copy_bytes(void* to, const void* from, std::size_t size) noexcept;

/// The vector unit that copy_bytes() uses: "avx512", "avx2" or "portable".
PORPOISE_API const char* copy_method() noexcept;

/// Sends earlier stores on their way, ahead of later ones, write-combined ones too.
inline void flush() noexcept {
#if defined(__x86_64__)
  asm volatile("sfence" ::: "memory");
#elif defined(__aarch64__)
  asm volatile("dmb oshst" ::: "memory");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// Belongs in the body of a loop that spins on memory.
inline void spin_pause() noexcept {
#if defined(__x86_64__)
  asm volatile("pause" ::: "memory");
#elif defined(__aarch64__)
  asm volatile("isb" ::: "memory");
#else
  std::atomic_signal_fence(std::memory_order_seq_cst);
#endif
}

}  // namespace porpoise
