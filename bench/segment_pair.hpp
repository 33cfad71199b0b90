// A segment on each side, connected to by the other.
#pragma once

#include <porpoise/segment.hpp>

#include "bench/side.hpp"

namespace porpoise::bench {

struct SegmentPair {
  /// Both sides must call. The segments have the parameters' size.
  [[nodiscard]] static Result<SegmentPair> open(Side& side);

  LocalSegment local;
  Mapping local_memory;
  RemoteSegment remote;
};

/// Calls `trip` on another thread when the other side ends or the link fails. Both must call.
/// An interrupt outlives its senders, and a timeout would add a timer to every wait; a segment
/// tells of their end at no cost to the measured path.
Result<SegmentPair> open_tripwire(Side& side, std::function<void()> trip);

/// The failure of a wait that a tripwire has ended.
Failure tripped();

}  // namespace porpoise::bench
