// Each node's share of the configuration.
#pragma once

#include "networkmgr/config/plan.hpp"
#include "proto/network.pb.h"

namespace porpoise::networkmgr {

/// What a node starts with. It names no other node, so it stays right when they change.
proto::Assignment seed_for(const Plan& plan, const proto::NodeRecord& node);

proto::Assignment assignment_for(const Plan& plan, const proto::ManagerState& state,
                                 const proto::NodeRecord& node);

/// Gives an id to each node of `config` that has none: the one that its host had, or a free one.
void assign_ids(Config& config, const proto::ManagerState& state);

}  // namespace porpoise::networkmgr
