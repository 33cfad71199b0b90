// How a thread waits: spin for a bounded, adaptive time, then arm, look again and sleep.
#pragma once

#include <porpoise/copy.hpp>

#include "sisci/os/spin_policy.hpp"

namespace porpoise::ring {

using os::SpinPolicy;

/// What a Waiter sleeps on.
template <class T>
concept Bed = requires(T bed, os::Deadline deadline) {
  { bed.spinning_is_futile() } -> std::same_as<bool>;
  bed.arm();
  bed.sleep(deadline);
};

class Waiter {
 public:
  explicit Waiter(SpinPolicy policy) noexcept : policy_(policy), budget_(policy.max_spin) {}

  /// Repeats `attempt` until it returns true. Returns false if the timeout passes first.
  /// The caller has just made the first attempt itself.
  template <class Attempt>
  [[gnu::always_inline]] bool until(Attempt&& attempt, Bed auto& bed, const Timeout& timeout) {
    if (timeout.is_zero()) {
      return false;
    }
    const bool spin =
        policy_.spin_only || (policy_.max_spin.count() > 0 && !bed.spinning_is_futile());
    advised_spins_ = spin ? kAttemptsPerRound : 0;
    if (!spin) {
      return sleep_until(attempt, bed, timeout.deadline());
    }
    // Most waits end within the first round, which therefore reads no clock.
    return spin_round(attempt) || spin_then_sleep(attempt, bed, timeout.deadline());
  }

  /// How many pauses a caller may spin by itself before it turns to until().
  [[nodiscard]] int advised_spins() const noexcept { return advised_spins_; }

 private:
  static constexpr int kAttemptsPerRound = 32;
  // Where waking is slow, two ends that both sleep see only long waits, and would never spin again.
  static constexpr unsigned kSleepsPerRetry = 32;

  template <class Attempt>
  [[gnu::always_inline]] static bool spin_round(Attempt& attempt) {
    for (int i = 0; i < kAttemptsPerRound; ++i) {
      if (attempt()) {
        return true;
      }
      spin_pause();
    }
    return false;
  }

  template <class Attempt>
  [[gnu::noinline]] bool spin_then_sleep(Attempt& attempt, Bed auto& bed, os::Deadline deadline) {
    const os::Deadline start = os::Clock::now();
    const os::Deadline last = policy_.spin_only ? deadline : std::min(deadline, start + budget_);
    for (os::Deadline now = start; now < last; now = os::Clock::now()) {
      if (spin_round(attempt)) {
        return true;
      }
    }
    if (last == deadline) {
      return attempt();
    }
    const bool done = sleep_until(attempt, bed, deadline);
    // Twice the limit, since the wake-up itself lengthened a wait that spinning would have won.
    const bool nearly_won = os::Clock::now() - start < 2 * policy_.max_spin;
    const bool retries = ++sleeps_ % kSleepsPerRetry == 0;
    budget_ = nearly_won || retries ? policy_.max_spin : budget_ / 2;
    return done;
  }

  template <class Attempt>
  [[gnu::noinline]] static bool sleep_until(Attempt& attempt, Bed auto& bed,
                                            os::Deadline deadline) {
    do {
      bed.arm();
      if (attempt()) {  // the recheck: what came before the arming rings no bell
        return true;
      }
      bed.sleep(deadline);
      if (attempt()) {
        return true;
      }
    } while (deadline == os::Deadline::max() || os::Clock::now() < deadline);
    return false;
  }

  SpinPolicy policy_;
  os::Clock::duration budget_;
  int advised_spins_ = 0;
  unsigned sleeps_ = 0;
};

}  // namespace porpoise::ring
