#include "networkmgr/watch/link_verdicts.hpp"

#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::networkmgr {
namespace {

/// Of two opinions on one link, the later in this list counts.
enum class Health : std::uint8_t { unknown, up, down, miswired, disabled };

constexpr std::array<const char*, 5> kHealthNames{"unknown", "up", "down", "miswired", "disabled"};

constexpr bool is_bad(Health health) { return health > Health::up; }

struct Known {
  const Plan& plan;
  const Sightings& sightings;
  const Conditions& conditions;
  std::uint64_t generation;

  [[nodiscard]] bool has_witness(NodeId node) const { return is_witness(conditions.at(node)); }

  /// Whether anything can be said of its links.
  [[nodiscard]] bool is_alive(NodeId node) const {
    const Condition condition = conditions.at(node);
    return is_witness(condition) || condition == Condition::no_ethernet ||
           condition == Condition::manager_down;
  }
};

class FabricVerdict {
 public:
  FabricVerdict(const Known& known, std::size_t fabric) : known_(known), fabric_(fabric) {
    for (const NodeId node : known_.plan.nodes()) {
      note_strangers(node);
    }
    for (const NodeId node : known_.plan.nodes()) {
      for (const NodeId other : neighbours(node)) {
        if (node < other) {
          edges_[{node, other}] = judge_edge(node, other);
        }
      }
    }
    for (const NodeId node : known_.plan.nodes()) {
      ports_[node] = judge_port(node);
    }
  }

  [[nodiscard]] bool troubles(NodeId node) const {
    return is_bad(ports_.at(node)) ||
           std::any_of(neighbours(node).begin(), neighbours(node).end(),
                       [&](NodeId other) { return is_own_fault(node, other); });
  }

  /// For two nodes that the fabric is meant to join.
  [[nodiscard]] bool carries(NodeId one, NodeId other) const {
    const auto watched = edges_.find(std::minmax(one, other));
    return watched != edges_.end() ? !is_bad(watched->second)
                                   : !is_bad(ports_.at(one)) && !is_bad(ports_.at(other));
  }

  void add_links(proto::ClusterStatus& status) const {
    const bool has_switch = known_.plan.is_mesh(fabric_) && known_.plan.nodes().size() != 2;
    for (auto port = ports_.begin(); has_switch && port != ports_.end(); ++port) {
      add_link(port->first, {}, port->second, status);
    }
    for (const auto& [ends, health] : edges_) {
      if (!has_switch || is_own_fault(ends.first, ends.second)) {
        add_link(ends.first, ends.second, health, status);
      }
    }
    for (const auto& [one, other] : strangers_) {
      add_link(one, other, Health::miswired, status);
    }
  }

  void add_findings(Findings& findings) const {
    for (const auto& [node, health] : ports_) {
      if (is_bad(health) && !has_stranger(node)) {
        findings.push_back(finding_on(node, {}, health));
      }
    }
    for (const auto& [ends, health] : edges_) {
      if (is_own_fault(ends.first, ends.second) && !has_stranger(ends.first) &&
          !has_stranger(ends.second)) {
        findings.push_back(finding_on(ends.first, ends.second, health));
      }
    }
    for (const auto& [one, other] : strangers_) {
      findings.push_back(finding_on_stranger(one, other));
    }
  }

 private:
  using Ends = std::pair<NodeId, NodeId>;  // The lower first.

  [[nodiscard]] nodemgr::FabricKind kind() const { return known_.plan.config().kind_of(fabric_); }
  [[nodiscard]] const std::vector<NodeId>& neighbours(NodeId node) const {
    return known_.plan.neighbours(fabric_, node);
  }
  [[nodiscard]] const proto::AdapterStatus* adapter_of(NodeId node) const {
    return known_.sightings.at(node).adapter(fabric_);
  }
  [[nodiscard]] Health edge(NodeId one, NodeId other) const {
    return edges_.at(std::minmax(one, other));
  }

  /// A link that is bad, though the ports at its ends are not.
  [[nodiscard]] bool is_own_fault(NodeId one, NodeId other) const {
    return is_bad(edge(one, other)) && !is_bad(ports_.at(one)) && !is_bad(ports_.at(other));
  }

  [[nodiscard]] bool has_stranger(NodeId node) const {
    return std::any_of(strangers_.begin(), strangers_.end(), [node](const Ends& ends) {
      return ends.first == node || ends.second == node;
    });
  }

  [[nodiscard]] bool is_disabled(NodeId node) const {
    return adapter_of(node) != nullptr && !adapter_of(node)->enabled();
  }

  /// A link that is still training after `link up` is not a new fault.
  [[nodiscard]] bool was_disabled(NodeId node) const {
    return is_disabled(node) || (known_.sightings.at(node).just_enabled &
                                 local::mask_of(static_cast<AdapterNo>(fabric_))) != 0;
  }

  /// Nodes of the cluster that `node` is cabled to, and should not be.
  void note_strangers(NodeId node) {
    if (!known_.has_witness(node) || adapter_of(node) == nullptr) {
      return;
    }
    for (const proto::Neighbour& seen : adapter_of(node)->neighbours()) {
      const auto other = static_cast<NodeId>(seen.node());
      const bool is_linked = seen.pulse() == proto::Neighbour::BEATING;
      // Otherwise it can only be a neighbour of the last configuration.
      if (is_linked && kind() == nodemgr::FabricKind::ntb && known_.plan.find(other) != nullptr &&
          (other == node || !known_.plan.joins(fabric_, node, other))) {
        strangers_.insert(std::minmax(node, other));
      }
    }
  }

  [[nodiscard]] Health as_seen_by(NodeId witness, NodeId other) const {
    if (!known_.has_witness(witness)) {
      return Health::unknown;
    }
    if (is_disabled(witness)) {
      return Health::disabled;
    }
    if (adapter_of(witness) == nullptr) {
      return known_.sightings.at(witness).report.generation() != known_.generation ? Health::unknown
                                                                                   : Health::down;
    }
    const proto::Neighbour* const seen = known_.sightings.at(witness).neighbour(fabric_, other);
    switch (seen != nullptr ? seen->pulse() : proto::Neighbour::AWAITED) {
      case proto::Neighbour::BEATING:
        return seen->adapter() == fabric_ ? Health::up : Health::miswired;
      case proto::Neighbour::NO_LINK:
        return was_disabled(witness) || was_disabled(other) ? Health::disabled : Health::down;
      case proto::Neighbour::SILENT:
        return known_.conditions.at(other) == Condition::manager_down ? Health::up : Health::down;
      default:
        return Health::up;
    }
  }

  [[nodiscard]] Health judge_edge(NodeId one, NodeId other) const {
    if (!known_.is_alive(one) || !known_.is_alive(other)) {
      return Health::unknown;
    }
    const Health health = std::max(as_seen_by(one, other), as_seen_by(other, one));
    return health == Health::down && (has_stranger(one) || has_stranger(other)) ? Health::miswired
                                                                                : health;
  }

  /// A port is to blame if it is disabled, or if its links, two at least, are all bad alike.
  [[nodiscard]] Health judge_port(NodeId node) const {
    if (!known_.is_alive(node)) {
      return Health::unknown;
    }
    std::array<std::size_t, kHealthNames.size()> counts{};
    for (const NodeId other : neighbours(node)) {
      ++counts.at(number(edge(node, other)));
    }
    const auto count = [&](Health health) { return counts.at(number(health)); };
    const auto waits_for_us = [&](NodeId other) {
      return edge(node, other) == Health::disabled && !is_disabled(other);
    };
    if ((known_.has_witness(node) && is_disabled(node)) ||
        (was_disabled(node) &&
         std::any_of(neighbours(node).begin(), neighbours(node).end(), waits_for_us))) {
      return Health::disabled;
    }
    for (const Health fault : {Health::down, Health::miswired}) {
      if (count(fault) >= 2 && count(Health::up) == 0) {
        return fault;
      }
    }
    return count(Health::up) != 0 || known_.has_witness(node) ? Health::up : Health::unknown;
  }

  void add_link(NodeId node, std::optional<NodeId> peer, Health health,
                proto::ClusterStatus& status) const {
    proto::Link& link = *status.add_links();
    link.set_adapter(static_cast<std::uint32_t>(fabric_));
    link.set_node(number(node));
    link.set_state(kHealthNames.at(number(health)));
    if (peer) {
      link.set_peer(number(*peer));
    }
  }

  /// What the node's driver has to say, if anything.
  [[nodiscard]] std::string detail_on(NodeId node) const {
    if (!known_.has_witness(node)) {
      return "";
    }
    if (adapter_of(node) == nullptr) {
      return fmt::format("{} has no card for this fabric", known_.plan.describe(node));
    }
    return adapter_of(node)->problems().empty() ? "" : adapter_of(node)->problems(0);
  }

  [[nodiscard]] Finding finding_on(NodeId node, std::optional<NodeId> peer, Health health) const {
    const Plan& plan = known_.plan;
    const std::string link =
        peer ? fmt::format("the link between {} and {} on adapter {}", plan.describe(node),
                           plan.describe(*peer), fabric_)
             : fmt::format("the link of {}, adapter {},", plan.describe(node), fabric_);
    const auto finding = [&](std::string_view cause, std::string text, std::string cure) {
      return Finding{State::degraded, cause, node, fabric_, peer, std::move(text), std::move(cure)};
    };
    if (health == Health::disabled) {
      return finding("link_disabled", link + " is disabled",
                     fmt::format("enable it with `porpoise link up --node {} --adapter {}`",
                                 number(peer && was_disabled(*peer) ? *peer : node), fabric_));
    }
    if (health == Health::miswired) {
      return finding(
          "swapped_cable", link + " has a swapped cable: it leads to another fabric",
          "move the cable to the other card, or give the node's `cards` in the right order");
    }
    const std::string detail = peer && detail_on(node).empty() ? detail_on(*peer) : detail_on(node);
    if (detail.find("speaks version") != std::string::npos) {
      return finding("version_mismatch", fmt::format("{} has a version mismatch: {}", link, detail),
                     "load drivers of the same release");
    }
    return finding(
        "dead_link",
        link + " is dead, though its hosts are alive" + (detail.empty() ? "" : ": " + detail),
        kind() == nodemgr::FabricKind::eth
            ? "check the cable, the fabric's `interface`, and that firewalls pass its UDP port"
            : "check the cable and the cards; `porpoise adapters` on the hosts says more");
  }

  [[nodiscard]] Finding finding_on_stranger(NodeId one, NodeId other) const {
    const std::string who = known_.plan.describe(one);
    if (one == other) {
      return {
          State::degraded,
          "duplicate_node_id",
          one,
          fabric_,
          other,
          fmt::format("adapter {} of {} is cabled to a host with the same NodeId", fabric_, who),
          "give that host a folder of its own from `porpoise node add`"};
    }
    return {State::degraded,
            "swapped_cable",
            one,
            fabric_,
            other,
            fmt::format("a swapped cable joins adapter {} of {} to {}, which the configuration "
                        "does not",
                        fabric_, who, known_.plan.describe(other)),
            "move the cable, or change that [[fabric]] to what `porpoise topology` shows"};
  }

  const Known& known_;
  std::size_t fabric_;
  std::set<Ends> strangers_;
  std::map<Ends, Health> edges_;
  std::map<NodeId, Health> ports_;
};

/// Those that `node` is meant to reach, and reaches on no fabric.
std::vector<NodeId> lost_to(const Known& known, const std::vector<FabricVerdict>& fabrics,
                            NodeId node) {
  std::vector<NodeId> lost;
  for (const NodeId other : known.plan.nodes()) {
    bool is_meant = false;
    bool is_carried = other == node || !known.is_alive(other);
    for (std::size_t fabric = 0; fabric < fabrics.size() && !is_carried; ++fabric) {
      const bool joins = known.plan.joins(fabric, node, other);
      is_meant = is_meant || joins;
      is_carried = joins && fabrics[fabric].carries(node, other);
    }
    if (is_meant && !is_carried) {
      lost.push_back(other);
    }
  }
  return lost;
}

void add_cut_off_findings(const Known& known, const std::vector<FabricVerdict>& fabrics,
                          Findings& findings) {
  std::vector<std::pair<NodeId, std::vector<NodeId>>> losses;
  for (const NodeId node : known.plan.nodes()) {
    if (std::any_of(fabrics.begin(), fabrics.end(),
                    [node](const auto& fabric) { return fabric.troubles(node); })) {
      losses.emplace_back(node, lost_to(known, fabrics, node));
    }
  }
  // Each pair is told once, from the side that has lost more.
  std::stable_sort(losses.begin(), losses.end(), [](const auto& one, const auto& other) {
    return one.second.size() > other.second.size();
  });
  std::set<NodeId> told;
  const auto flaps = [&](NodeId node) { return known.sightings.at(node).flapping_adapters != 0; };
  for (auto& [node, lost] : losses) {
    std::erase_if(lost, [&](NodeId other) { return told.contains(other); });
    told.insert(node);
    if (!lost.empty()) {
      const bool comes_and_goes = flaps(node) || std::all_of(lost.begin(), lost.end(), flaps);
      findings.push_back({comes_and_goes ? State::unstable : State::failed,
                          "cut_off",
                          node,
                          {},
                          {},
                          fmt::format("{} is cut off from node{} {}", known.plan.describe(node),
                                      lost.size() == 1 ? "" : "s", nodes_text(lost)),
                          "mend one of its links; until then its channels wait, and its sockets "
                          "use TCP"});
    }
  }
}

}  // namespace

void judge_links(const Plan& plan, const Sightings& sightings, const Conditions& conditions,
                 proto::ClusterStatus& status, Findings& findings) {
  const Known known{plan, sightings, conditions, status.generation()};
  std::vector<FabricVerdict> fabrics;
  for (std::size_t fabric = 0; fabric < plan.fabrics(); ++fabric) {
    const FabricVerdict& verdict = fabrics.emplace_back(known, fabric);
    verdict.add_links(status);
    verdict.add_findings(findings);
  }
  add_cut_off_findings(known, fabrics, findings);
}

}  // namespace porpoise::networkmgr
