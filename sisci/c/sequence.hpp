// What stands behind the handle of a sequence.
#pragma once

#include <porpoise/segment.hpp>

#include "sisci/c/turns.hpp"

namespace porpoise::c {

struct MapSequence final : ObjectOf<Kind::sequence, sci_sequence_t> {
  std::optional<Sequence> remote;  ///< Nothing can fail in a local map.
  Turns turns;
};

}  // namespace porpoise::c
