// What the library keeps for each thread, and the sections in which it does all its work.
//
// No signal handler runs inside a section: a signal that arrives there is put back, and delivered
// as the section ends. So a handler may call anything, fork, or jump away, and finds no lock held.
#pragma once

#include <sys/single_threaded.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <utility>

namespace porpoise::sockets {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Time = Clock::time_point;

constexpr Duration kNoLimit = Duration::max();

/// Bit n stands for signal n + 1, as in the kernel.
using SignalBits = std::uint64_t;

struct ThreadState {
  bool inside = false;
  bool maybe_borrowed = false;  ///< The child of a vfork has been here.
  bool has_rung = false;        ///< It has woken a peer since it last waited.
  std::uint16_t peer_cpu = 0;   ///< The mark of the CPU that this thread last heard from.
  std::atomic<SignalBits> postponed = 0;
  std::atomic<SignalBits> blocked_by_us = 0;
  timespec sleep_limit{};  ///< The kernel reads this, and a postponed signal zeroes it.
  int* error_place = nullptr;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState self;

inline bool has_threads() noexcept { return __libc_single_threaded == 0; }

/// Runs the handlers of the postponed signals.
void deliver_postponed_signals();

/// Leaves errno as it found it.
class Section {
 public:
  Section() noexcept {
    if (self.error_place == nullptr) [[unlikely]] {
      self.error_place = &errno;
    }
    error_ = *self.error_place;
    self.inside = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);  // pairs with on_signal()
  }
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;

  /// A handler may throw, or end the thread.
  ~Section() noexcept(false) {
    *self.error_place = error_;
    std::atomic_signal_fence(std::memory_order_seq_cst);  // pairs with on_signal()
    self.inside = false;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (self.postponed.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      deliver_postponed_signals();
    }
  }

 private:
  int error_;
};

/// Runs `work` in a section, unless the library itself is the caller.
template <class Work>
void in_section(Work work) {
  if (!self.inside) {
    const Section section;
    work();
  }
}

/// Turns a count or -errno into what libc returns.
inline long to_libc(long result) noexcept {
  if (result >= 0) [[likely]] {
    return result;
  }
  errno = static_cast<int>(-result);
  return -1;
}

/// The reverse.
inline long from_libc(long result) noexcept { return result >= 0 ? result : -errno; }

inline Time deadline_after(Duration span, Time now = Clock::now()) noexcept {
  return span < Time::max() - now ? now + span : Time::max();
}

inline Time deadline_of(Duration limit) noexcept {
  return limit == kNoLimit ? Time::max() : deadline_after(limit);
}

inline timespec to_timespec(Duration span) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {.tv_sec = seconds.count(), .tv_nsec = (span - seconds).count()};
}

inline Duration to_duration(const timespec& span) noexcept {
  constexpr std::time_t kCenturies = std::time_t{1} << 32;
  return span.tv_sec < kCenturies ? std::chrono::seconds(span.tv_sec) + Duration(span.tv_nsec)
                                  : kNoLimit;
}

}  // namespace porpoise::sockets
