// Waiting for the other side's store.
#pragma once

#include <sched.h>

#include <porpoise/copy.hpp>

#include "bench/side.hpp"

namespace porpoise::bench {

/// Watches a word that the other side changes once for each message.
class WordWatcher {
 public:
  explicit WordWatcher(Side& side)
      : side_(&side),
        burst_(side.parameters().shared_cpu ? 1 : 1U << 16),
        pause_(side.parameters().pause) {}

  /// Spins until `load` returns a new value, and returns that.
  template <class Load>
  Result<std::uint64_t> next(const Load& load) {
    const std::uint64_t old = seen_;
    const unsigned burst = burst_;
    const bool pause = pause_;
    for (Clock::time_point since{};;) {
      for (unsigned look = 0; look < burst; ++look) {
        if (const std::uint64_t word = load(); word != old) {
          return seen_ = word;
        }
        if (pause) {
          spin_pause();
        }
      }
      TRY(give_way(since));
    }
  }

 private:
  // A store that vanished on a failing link never comes, though the other side lives.
  static constexpr auto kStallLimit = std::chrono::seconds(30);

  [[gnu::noinline]] Result<> give_way(Clock::time_point& since) {
    const auto now = Clock::now();
    if (since == Clock::time_point{}) {
      since = now;
    } else if (now - since > kStallLimit) {
      return fail(Errc::timed_out, "no answer for {} s: see `porpoise status` for a failed link",
                  kStallLimit.count());
    } else {
      TRY(side_->check_peer());
    }
    ::sched_yield();
    return {};
  }

  Side* side_;
  unsigned burst_;
  bool pause_;
  std::uint64_t seen_ = 0;
};

}  // namespace porpoise::bench
