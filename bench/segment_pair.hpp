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

}  // namespace porpoise::bench
