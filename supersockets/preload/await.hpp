// How a call waits: spin for a while if that has been paying, then arm, look again and sleep.
#pragma once

#include <poll.h>

#include <functional>
#include <porpoise/copy.hpp>

#include "supersockets/preload/bells.hpp"

namespace porpoise::sockets {

/// Passes between a wait and each look that it takes.
struct Vigil {
  enum class Kernel : std::uint8_t { by_pace, is_quiet, has_news };

  /// If this look finds nothing, the thread sleeps. So it asks for rings, and fills in the rest.
  bool arming = false;
  Kernel kernel = Kernel::by_pace;
  Time now{};  ///< Roughly; zero if nobody has needed it.

  bool has_skipped_kernel = false;  ///< A socket may have news there that the look has missed.
  Duration spin{};                  ///< The most that any lease allows.
  BellMask bells = 0;
  std::vector<pollfd> descriptors{};
  Duration nap = kNoLimit;  ///< Not all that it waits for would wake it.

  void nap_at_most(Duration limit) noexcept { nap = std::min(nap, limit); }
};

struct WaitTerms {
  Time deadline = Time::max();
  Duration spin{};
  const sigset_t* mask = nullptr;
  Lock* held = nullptr;  ///< Held for each look, and let go in between.
};

enum class Waited : std::uint8_t { done, timed_out, interrupted };

class Spin {
 public:
  explicit Spin(const WaitTerms& terms) noexcept
      : terms_(terms),
        limit_(terms.spin * (std::exchange(self.has_rung, false) ? kWakeFactor : 1)) {}

  /// Whether this thread should spin at all.
  bool begin() const noexcept;

  /// False once it is time to sleep.
  template <class Stirred>
  bool until(Stirred& stirred) {
    const Unlocked meanwhile(terms_.held);
    do {
      if (++rounds_ % kRoundsPerCheck == 0 && !goes_on()) [[unlikely]] {
        return false;
      }
      spin_pause();
    } while (!stirred());
    return true;
  }

  [[nodiscard]] Time now() const noexcept { return now_; }
  static void note_success() noexcept;

 private:
  // Most waits end within the first of these, which therefore reads no clock.
  static constexpr unsigned kRoundsPerCheck = 32;

  // A peer that we have woken needs time to get up. If neither end waited for that, both would
  // sleep through every message from then on.
  static constexpr int kWakeFactor = 8;

  bool goes_on();

  const WaitTerms& terms_;
  Duration limit_;
  unsigned rounds_ = 0;
  Time now_{};
  Time end_{};
};

Waited sleep_until(const WaitTerms& terms, const std::function<bool(Vigil&)>& look);

/// Waits for `look` to return true. The caller has just looked itself. `stirred` says cheaply, and
/// without the lock, whether a look is worth it.
template <class Look, class Stirred>
Waited await(const WaitTerms& terms, Look look, Stirred stirred) {
  if (Spin spin(terms); spin.begin()) {
    for (Vigil vigil; spin.until(stirred);) {
      vigil.now = spin.now();
      if (look(vigil)) {
        Spin::note_success();
        return Waited::done;
      }
    }
  }
  return sleep_until(terms, std::ref(look));
}

/// How often a wait asks the kernel about its other descriptors. A loop that the rings keep busy
/// asks only now and then; any other asks every time.
class KernelPace {
 public:
  /// The calling thread's, for the set of descriptors that `key` stands for.
  static KernelPace& of(std::uint64_t key) noexcept;

  [[nodiscard]] bool is_due(const Vigil& vigil) const noexcept;
  void note_asked(const Vigil& vigil, bool had_news) noexcept;
  /// Call as a wait returns with something from the rings.
  void note_ring_news() noexcept { quiet_calls_ += quiet_calls_ < kCallsUntilBusy ? 1 : 0; }

 private:
  static constexpr unsigned kCallsUntilBusy = 32;

  std::uint64_t key_ = 0;
  unsigned quiet_calls_ = 0;
  Time asked_{};
};

}  // namespace porpoise::sockets
