// Both ends of a path inside one thread, where the test decides what arrives and when.
#pragma once

#include "sisci/ring/path.hpp"
#include "tests/sim/posted_writes.hpp"

namespace porpoise::test {

/// A ring that wraps and fills within a few records.
constexpr ring::Geometry kSmall{ring::Geometry::kSmallestLimit};

class SimulatedLink {
 public:
  enum class Kind : std::uint8_t {
    posted,    ///< Refuses mapping. Its stores go through PostedWrites.
    coherent,  ///< Mapped, as on shm.
  };

  /// One end, and the direction that leaves it.
  struct End {
    std::shared_ptr<ring::Path> path{};
    std::unique_ptr<PostedWrites> writes{};
    /// How often the other end has rung each of this end's doorbells.
    std::array<unsigned, 2> rings{};
    /// Runs before and after each thing that this end does to a posted link.
    std::function<void()> on_access{};
  };

  SimulatedLink(Kind kind, ring::Geometry geometry, std::uint64_t seed);
  SimulatedLink(const SimulatedLink&) = delete;
  SimulatedLink& operator=(const SimulatedLink&) = delete;

  End& left() { return ends_[0]; }
  End& right() { return ends_[1]; }

  /// Lands all that has been fenced, in both directions.
  void settle();

  /// While it is down, all that is on its way or is sent is lost.
  void set_up(bool up);

 private:
  class Side;

  std::array<End, 2> ends_;
  std::array<os::Region, 2> inboxes_;
  fabric::LinkState state_{.up = true};
};

}  // namespace porpoise::test
