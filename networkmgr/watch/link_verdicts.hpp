// Compares who hears whom with the plan, and puts each fault down to a port or a cable.
#pragma once

#include "networkmgr/watch/node_verdicts.hpp"

namespace porpoise::networkmgr {

/// Adds the links to `status`, which has its generation, and what is wrong with them to `findings`.
void judge_links(const Plan& plan, const Sightings& sightings, const Conditions& conditions,
                 proto::ClusterStatus& status, Findings& findings);

}  // namespace porpoise::networkmgr
