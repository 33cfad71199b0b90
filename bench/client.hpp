// The leader's part in runs whose follower a server plays, on this host or on another.
#pragma once

#include "bench/plan.hpp"

namespace porpoise::bench {

/// Finds the server on the follower's node, allowing a few seconds for one that is starting.
Result<ServerInfo> find_server(const Placement& placement, AdapterNo adapter);

/// As launch(), but only the leader runs here.
Result<Figures> launch_with_server(const Trial& trial, const Placement& placement);

}  // namespace porpoise::bench
