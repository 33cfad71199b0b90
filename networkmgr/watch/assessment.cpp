#include "networkmgr/watch/assessment.hpp"

#include "networkmgr/watch/link_verdicts.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::networkmgr {

proto::ClusterStatus assess(const Plan& plan, std::uint64_t generation, Sightings sightings,
                            Findings others) {
  const Config& config = plan.config();
  proto::ClusterStatus status;
  status.set_name(config.name);
  status.set_generation(generation);
  status.set_version(this_release());
  for (std::uint32_t index = 0; index < plan.fabrics(); ++index) {
    proto::Fabric& fabric = *status.add_fabrics();
    fabric.set_adapter(index);
    fabric.set_kind(std::string(name(config.kind_of(index))));
    fabric.set_topology(std::string(name(config.fabrics[index].topology)));
  }

  const Conditions conditions = judge_nodes(plan, sightings, generation);
  Findings findings = std::move(others);
  judge_links(plan, sightings, conditions, status, findings);
  add_call_findings(plan, sightings, findings);
  for (const NodeId node : plan.nodes()) {
    Sighting& sighting = sightings.at(node);
    const Condition condition = conditions.at(node);
    add_node_findings(plan, node, sighting, condition, findings);
    proto::NodeStatus& entry = *status.add_nodes() = std::move(sighting.report);
    entry.set_node(number(node));
    entry.set_host(plan.find(node)->host);
    entry.set_label(plan.find(node)->label);
    entry.set_condition(std::string(name(condition)));
    entry.set_running(is_witness(condition));
  }
  set_findings(std::move(findings), status);
  return status;
}

}  // namespace porpoise::networkmgr
