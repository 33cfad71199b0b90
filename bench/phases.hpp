// Cuts a run into short phases, so that it lasts the time asked for at any speed, and the sides
// agree on how many operations come without a word on the measured path.
#pragma once

#include "bench/side.hpp"

namespace porpoise::bench {

struct Phase {
  /// The operations are numbered from `first` up to but not including `end`.
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  /// How many operations take so long together that reading the clock once does not show.
  std::uint64_t batch = 1;
  Scrutiny scrutiny = Scrutiny::every_byte;
  /// False while warming up, and for the messages that are checked in full between timed phases.
  bool timed = false;

  [[nodiscard]] std::uint64_t count() const { return end - first; }
};

inline constexpr std::uint64_t kMaxBatch = 256;

/// Does one side's part of a phase. The leader's returns how long the operations took.
using PhaseBody = std::function<Result<Nanoseconds>(const Phase&, const Payload&)>;

/// Runs `body` for each phase, on either side, and returns how many operations were timed.
/// A timed phase is checked with `scrutiny`. It has at least four, unless it is the last of a run
/// with a fixed count.
Result<std::uint64_t> run_phases(Side& side, Scrutiny scrutiny, const PhaseBody& body);

}  // namespace porpoise::bench
