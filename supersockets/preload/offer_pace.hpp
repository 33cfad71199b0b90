// When a socket is worth offering. A lease costs about as much as a few hundred calls on TCP.
#pragma once

#include "supersockets/preload/thread.hpp"
#include "supersockets/reason.hpp"

namespace porpoise::sockets {

class OfferPace {
 public:
  /// Traffic is counted in bytes, and a call as this many.
  static constexpr std::int64_t kCallCost = 4096;
  static constexpr std::int64_t kThreshold = 32 * kCallCost;

  /// For a new connection.
  void start() noexcept;

  void note_call(std::size_t bytes) noexcept {
    until_due_ -= kCallCost + static_cast<std::int64_t>(bytes);
  }
  [[nodiscard]] bool is_due() const noexcept { return until_due_ <= 0; }

  /// Whether an offer may be made now. If not, the socket is due again after more traffic.
  bool take_turn() noexcept;
  /// Takes back take_turn().
  void stay_due() noexcept { until_due_ = 0; }

  /// No offer could be made.
  void note_obstacle(Reason reason) noexcept;
  /// The offer has ended, with its lease if it had one.
  void note_end(Reason reason, bool had_lease) noexcept;

  /// True once for each offer whose first write should wait for the lease.
  bool take_eager_wait() noexcept { return std::exchange(waits_eagerly_, false); }
  [[nodiscard]] bool waits_eagerly() const noexcept { return waits_eagerly_; }

  [[nodiscard]] Time offered() const noexcept { return offered_; }

 private:
  std::int64_t until_due_ = INT64_MAX;
  Time offered_{};
  Time not_before_{};
  std::uint32_t refused_in_epoch_ = 0;
  std::uint8_t stalls_ = 0;
  std::uint8_t shared_turns_ = 0;
  bool expects_lease_ = false;
  bool waits_eagerly_ = false;
};

}  // namespace porpoise::sockets
