// A node's share of the cluster's configuration, which it keeps for when the manager is away.
#pragma once

#include "control/network_format.hpp"
#include "nodemgr/base/settings.hpp"
#include "proto/network.pb.h"

namespace porpoise::nodemgr {

struct StoredAssignments {
  proto::Assignment seed;
  proto::Assignment latest;  ///< The seed, until one has been saved for its key.
};

Result<StoredAssignments> load_assignments(const std::filesystem::path& dir);
Result<> save_assignment(const std::filesystem::path& dir, const proto::Assignment& assignment);

/// `own` is from the command line, which wins where it says something.
Result<Settings> settings_for(const proto::Assignment& assignment, Settings own);

/// Whether a running node can take `next` without opening its adapters and sockets anew.
bool has_same_shape(const Settings& present, const Settings& next);
/// `next`, as far as that goes without doing so.
Settings in_shape_of(const Settings& present, Settings next);

}  // namespace porpoise::nodemgr
