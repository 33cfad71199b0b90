// Runs both sides of a workload on this host, each in a forked and pinned process.
#pragma once

#include "bench/cpus.hpp"
#include "bench/side.hpp"

namespace porpoise::bench {

struct Placement {
  /// Empty for the cluster that Session::open finds by itself.
  std::string runtime_dir{};
  NodeId leader_node{};
  NodeId follower_node{};
  Cpus cpus{};
};

/// The adapter that the leader would use, once it is known to reach the follower's node.
Result<AdapterInfo> inspect_path(const Placement& placement, AdapterNo adapter);

/// Returns the leader's figures, or the failure that came first, and leaves no process behind.
/// It fills in the parameters' port, seed and shared_cpu. The caller should have no other thread.
Result<Figures> launch(const Workload& workload, Parameters parameters, const Placement& placement);

}  // namespace porpoise::bench
