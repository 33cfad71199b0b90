// Times operations that follow one another without waiting for an answer.
#pragma once

#include "bench/phases.hpp"

namespace porpoise::bench {

/// Runs either side. The figure is that of the median phase.
Result<Figures> measure_throughput(Side& side, Scrutiny scrutiny, const PhaseBody& body);

/// As the leader sees it.
enum class Direction : std::uint8_t { push, pull };

/// The ends of a transfer that lie in this side's memory. The others are empty.
struct TransferEnds {
  /// For transfers between each side's `own` memory.
  static TransferEnds of(const Side& side, Direction direction, Bytes own) {
    const bool gives = side.leads() == (direction == Direction::push);
    return gives ? TransferEnds{.source = own} : TransferEnds{.destination = own};
  }

  Bytes source{};
  ConstBytes destination{};
};

/// Runs either side of transfers that the leader makes alone, by calling `repeat`. The source gets
/// new content before each phase, and every byte of the destination is checked after it.
Result<Figures> measure_transfers(Side& side, TransferEnds ends,
                                  const std::function<Result<>(std::uint64_t times)>& repeat);

}  // namespace porpoise::bench
