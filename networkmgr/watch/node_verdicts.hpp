// Tells a dead node from a dead node manager and from dead Ethernet.
#pragma once

#include "networkmgr/watch/finding.hpp"
#include "networkmgr/watch/sighting.hpp"

namespace porpoise::networkmgr {

enum class Condition : std::uint8_t {
  up,
  joining,
  faulty,
  absent,
  incompatible,
  no_ethernet,
  manager_down,
  dead,
  unreachable,
};

using Conditions = std::map<NodeId, Condition>;

std::string_view name(Condition condition);

/// Whether its report is current.
constexpr bool is_witness(Condition condition) {
  return condition == Condition::up || condition == Condition::joining;
}

Conditions judge_nodes(const Plan& plan, const Sightings& sightings, std::uint64_t generation);

/// For nodes that attend, but that other nodes cannot call.
void add_call_findings(const Plan& plan, const Sightings& sightings, Findings& findings);

void add_node_findings(const Plan& plan, NodeId node, const Sighting& sighting, Condition condition,
                       Findings& findings);

}  // namespace porpoise::networkmgr
