// From what is known of the nodes to the cluster's state. It reads no clock.
#pragma once

#include "networkmgr/watch/finding.hpp"
#include "networkmgr/watch/sighting.hpp"

namespace porpoise::networkmgr {

/// `others` are the findings that are not about nodes or links.
proto::ClusterStatus assess(const Plan& plan, std::uint64_t generation, Sightings sightings,
                            Findings others = {});

}  // namespace porpoise::networkmgr
