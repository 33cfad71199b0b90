#include "networkmgr/watch/node_verdicts.hpp"

#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::networkmgr {
namespace {

/// What a node's neighbours say of it.
struct Testimony {
  bool beats = false;
  bool is_missed = false;
  bool has_link = false;
};

Testimony testimony_on(const Plan& plan, const Sightings& sightings, NodeId node) {
  Testimony testimony;
  for (std::size_t fabric = 0; fabric < plan.fabrics(); ++fabric) {
    const proto::AdapterStatus* const own = sightings.at(node).adapter(fabric);
    for (const NodeId other : plan.neighbours(fabric, node)) {
      const Sighting& witness = sightings.at(other);
      const proto::Neighbour* const seen = witness.neighbour(fabric, node);
      if (witness.contact != Contact::attending || seen == nullptr ||
          !witness.adapter(fabric)->enabled()) {
        continue;
      }
      const bool lacks_link = seen->pulse() == proto::Neighbour::NO_LINK;
      const bool is_silent = seen->pulse() == proto::Neighbour::SILENT;
      testimony.beats |= seen->pulse() == proto::Neighbour::BEATING;
      testimony.is_missed |= is_silent || (lacks_link && (own == nullptr || own->enabled()));
      testimony.has_link |= !lacks_link && !plan.config().fabrics[fabric].eth;
    }
  }
  return testimony;
}

/// Whether it and its neighbours have all made up their minds about each other.
bool is_mapped(const Plan& plan, const Sightings& sightings, NodeId node) {
  const auto is_awaiting = [&](std::size_t fabric, NodeId witness, NodeId other) {
    const proto::Neighbour* const seen = sightings.at(witness).neighbour(fabric, other);
    return sightings.at(witness).attends() &&
           (seen == nullptr || seen->pulse() == proto::Neighbour::AWAITED);
  };
  for (std::size_t fabric = 0; fabric < plan.fabrics(); ++fabric) {
    for (const NodeId other : plan.neighbours(fabric, node)) {
      if (is_awaiting(fabric, node, other) || is_awaiting(fabric, other, node)) {
        return false;
      }
    }
  }
  return true;
}

Condition judge_attending(const Plan& plan, const Sightings& sightings, NodeId node,
                          std::uint64_t generation) {
  const proto::NodeStatus& report = sightings.at(node).report;
  if (report.adapters().empty()) {
    return report.problem().empty() ? Condition::joining : Condition::faulty;
  }
  return sightings.at(node).is_changing &&
                 (report.generation() != generation || !is_mapped(plan, sightings, node))
             ? Condition::joining
             : Condition::up;
}

Condition judge_silent(const Plan& plan, const Sighting& sighting, const Testimony& testimony) {
  // On ntb a link is the kernel's, and outlives the node manager. Elsewhere it shows nothing.
  const bool on_ntb = plan.config().fabric == nodemgr::FabricKind::ntb;
  const bool host_lives = on_ntb && testimony.has_link;
  const bool host_is_gone = on_ntb && testimony.is_missed && !testimony.has_link;
  const bool has_closed = sighting.contact == Contact::closed;
  if (!sighting.incompatibility.empty()) {
    return Condition::incompatible;
  }
  if (testimony.beats && !(has_closed && sighting.is_changing)) {
    return Condition::no_ethernet;
  }
  if (!sighting.has_ever_joined) {
    return Condition::absent;
  }
  // On one host, one that was gone before this manager started cannot have lost its host.
  const bool is_one_host =
      plan.config().is_local() || plan.config().fabric == nodemgr::FabricKind::shm;
  const bool was_gone_before = is_one_host && sighting.report.pid() == 0 && testimony.is_missed;
  if (host_lives || was_gone_before || (has_closed && !host_is_gone)) {
    return Condition::manager_down;
  }
  return testimony.is_missed ? Condition::dead : Condition::unreachable;
}

Finding finding_for(const Plan& plan, NodeId node, const Sighting& sighting, Condition condition) {
  const std::string who = plan.describe(node);
  const bool is_local = plan.config().is_local();
  const std::string start = is_local
                                ? "start it with `porpoise local up`"
                                : "start dis_nodemgr there, and see its log for why it stopped";
  const auto finding = [&](State state, std::string_view cause, std::string text,
                           std::string cure) {
    return Finding{state, cause, node, {}, {}, std::move(text), std::move(cure)};
  };
  switch (condition) {
    case Condition::joining:
      return finding(State::reduced, "joining", who + " is joining", "wait a moment");
    case Condition::faulty:
      return finding(State::failed, "cannot_start",
                     fmt::format("{} cannot start: {}", who, sighting.report.problem()),
                     "mend that, and it tries again by itself; its log and `porpoise adapters` "
                     "there say more");
    case Condition::absent:
      return finding(State::reduced, "absent", who + " has not joined yet",
                     is_local ? start
                              : fmt::format("copy nodes/node-{} from the manager's directory to "
                                            "/etc/porpoise there, and start dis_nodemgr",
                                            number(node)));
    case Condition::incompatible:
      return finding(State::reduced, "version_mismatch",
                     fmt::format("{} has a version mismatch: {}", who, sighting.incompatibility),
                     "install the same release on both, or adjacent ones");
    case Condition::no_ethernet:
      return finding(State::reduced, "dead_ethernet",
                     who + " is alive on the fabric, but cannot be reached over Ethernet",
                     "check its Ethernet, the firewall and its certificate; `porpoise diag` there "
                     "says which");
    case Condition::manager_down:
      return finding(State::reduced, "dead_manager",
                     fmt::format("the node manager of {} is not running; connections that exist "
                                 "work on",
                                 who),
                     start);
    case Condition::dead:
      return finding(State::failed, "dead_node",
                     who + " is dead: it is silent both on Ethernet and on the fabric",
                     is_local ? "see whether its node manager is stopped, or " + start
                              : "see that the host has power and is not frozen; if it is gone for "
                                "good, use `porpoise node replace` or `remove`");
    default:
      return finding(
          State::reduced, "unreachable",
          who + " is silent on Ethernet, and no neighbour can say whether it lives",
          is_local ? start : "check the manager's own Ethernet first, and then the host");
  }
}

void add_card_findings(const Plan& plan, NodeId node, std::size_t fabric,
                       const proto::AdapterStatus& adapter, Findings& findings) {
  const FabricConfig& expected = plan.config().fabrics[fabric];
  for (const proto::CardStatus& card : adapter.cards()) {
    const unsigned lanes = expected.lanes != 0 ? expected.lanes : card.capable_lanes();
    const double speed = expected.speed != 0 ? expected.speed : card.capable_speed();
    if (card.lanes() != 0 && (card.lanes() < lanes || card.speed() < speed)) {
      findings.push_back(
          {State::degraded,
           "slow_link",
           node,
           fabric,
           {},
           fmt::format("the card {} of {} has trained below its {}: at {:g} GT/s x{}, not {:g} "
                       "GT/s x{}",
                       card.address(), plan.describe(node),
                       card.lanes() < lanes ? "width" : "speed", card.speed(), card.lanes(), speed,
                       lanes),
           "reseat the card and the cable, and check the slot; if that is all it can do, set "
           "`lanes` and `speed` in its [[fabric]]"});
    }
  }
  if (const auto count = adapter.errors().find("pcie_uncorrectable");
      count != adapter.errors().end() && count->second != 0) {
    findings.push_back({State::up,
                        "pcie_errors",
                        node,
                        fabric,
                        {},
                        fmt::format("adapter {} of {} has had {} uncorrectable PCIe errors", fabric,
                                    plan.describe(node), count->second),
                        "see `dmesg` there, and reseat the card and the cable"});
  }
}

void add_interface_findings(const Plan& plan, NodeId node, const proto::NodeStatus& report,
                            Findings& findings) {
  const auto note = [&](std::string_view cause, std::string text, std::string cure) {
    findings.push_back({State::up, cause, node, {}, {}, std::move(text), std::move(cure)});
  };
  if (!plan.config().ip.networks.empty() && !report.has_ip()) {
    note("no_interface", plan.describe(node) + " has no dis0",
         "start dis_ipd there, and see its log for why it stopped");
  }
  if (report.sockets().on_interface() != 0) {
    note(
        "fallback_on_fabric",
        fmt::format("accelerated sockets of {} use dis0's addresses, so they stall if {}",
                    plan.describe(node), plan.fabrics() == 1 ? "the link fails" : "all links fail"),
        "have preloaded programs use the Ethernet addresses, which are accelerated just as well; "
        "`porpoise sockets` there marks these");
  }
}

void add_report_findings(const Plan& plan, NodeId node, const Sighting& sighting,
                         Findings& findings) {
  const proto::NodeStatus& report = sighting.report;
  if (!report.problem().empty()) {
    findings.push_back({State::reduced,
                        "not_applied",
                        node,
                        {},
                        {},
                        fmt::format("{} could not take the configuration: {}", plan.describe(node),
                                    report.problem()),
                        "mend that or the configuration, and run `porpoise config apply`"});
  }
  if (!report.version().empty() && report.version() != this_release()) {
    findings.push_back({State::up,
                        "release_differs",
                        node,
                        {},
                        {},
                        fmt::format("{} runs release {}, and the network manager {}",
                                    plan.describe(node), report.version(), this_release()),
                        "finish the upgrade"});
  }
  add_interface_findings(plan, node, report, findings);
  for (std::size_t fabric = 0; fabric < plan.fabrics(); ++fabric) {
    if (const proto::AdapterStatus* adapter = sighting.adapter(fabric)) {
      add_card_findings(plan, node, fabric, *adapter, findings);
    }
  }
}

void add_flap_findings(const Plan& plan, NodeId node, const Sighting& sighting,
                       Findings& findings) {
  const std::string often = fmt::format("{} times or more in {} s", plan.config().flap_limit,
                                        plan.config().flap_window.count());
  if (sighting.is_flapping) {
    findings.push_back({State::unstable,
                        "flapping",
                        node,
                        {},
                        {},
                        fmt::format("{} has come and gone {}", plan.describe(node), often),
                        "see its node manager's log, and check its Ethernet and its load"});
  }
  for (std::size_t fabric = 0; fabric < plan.fabrics(); ++fabric) {
    if ((sighting.flapping_adapters & local::mask_of(static_cast<AdapterNo>(fabric))) != 0) {
      findings.push_back({State::unstable,
                          "flapping",
                          node,
                          fabric,
                          {},
                          fmt::format("the link of {}, adapter {}, has gone down {}",
                                      plan.describe(node), fabric, often),
                          fmt::format("replace the cable; until then, `porpoise link down --node "
                                      "{} --adapter {}` keeps traffic off it",
                                      number(node), fabric)});
    }
  }
}

}  // namespace

std::string_view name(Condition condition) {
  constexpr std::array<std::string_view, 9> kNames{"up",           "joining",      "faulty",
                                                   "absent",       "incompatible", "no_ethernet",
                                                   "manager_down", "dead",         "unreachable"};
  return kNames.at(number(condition));
}

Conditions judge_nodes(const Plan& plan, const Sightings& sightings, std::uint64_t generation) {
  Conditions conditions;
  for (const auto& [node, sighting] : sightings) {
    const Testimony testimony =
        sighting.contact == Contact::attending ? Testimony() : testimony_on(plan, sightings, node);
    // Being late is no fault by itself. It is the second opinion on a heartbeat that has stopped.
    const bool is_lost = !sighting.attends() || (testimony.is_missed && !testimony.beats);
    conditions[node] = is_lost ? judge_silent(plan, sighting, testimony)
                               : judge_attending(plan, sightings, node, generation);
  }
  return conditions;
}

void add_call_findings(const Plan& plan, const Sightings& sightings, Findings& findings) {
  for (const auto& [node, caller] : sightings) {
    const auto callee = sightings.find(static_cast<NodeId>(caller.report.cannot_call()));
    if (caller.is_steady && callee != sightings.end() && callee->second.is_steady &&
        !callee->second.report.adapters().empty()) {
      findings.push_back(
          {State::degraded,
           "cannot_be_called",
           callee->first,
           {},
           node,
           fmt::format("{} cannot call {} over Ethernet, so they can make no new connection",
                       plan.describe(node), plan.describe(callee->first)),
           "open port 3444 between the nodes, and see that this `host` is right, and "
           "has this node's folder"});
    }
  }
}

void add_node_findings(const Plan& plan, NodeId node, const Sighting& sighting, Condition condition,
                       Findings& findings) {
  if (condition != Condition::up) {
    Finding finding = finding_for(plan, node, sighting, condition);
    // Or the state would go back and forth with it.
    if (sighting.is_flapping) {
      finding.state = std::min(finding.state, State::unstable);
    }
    findings.push_back(std::move(finding));
  }
  if (is_witness(condition)) {
    add_report_findings(plan, node, sighting, findings);
  }
  if (const std::string& problem = sighting.report.pool().problem();
      is_witness(condition) && !problem.empty()) {
    findings.push_back(
        {.cause = "cannot_lend",
         .node = node,
         .text = fmt::format("{} cannot lend devices: {}", plan.describe(node), problem),
         .cure = "mend that, and run `porpoise accel withdraw` and `lend` for the node"});
  }
  if (!sighting.rivalry.empty()) {
    findings.push_back(
        {State::degraded,
         "duplicate_node_id",
         node,
         {},
         {},
         fmt::format("two hosts have the NodeId {}: {}", number(node), sighting.rivalry),
         "stop the wrong one and give it a folder of its own from `porpoise node "
         "add`; `porpoise node replace` revokes the key that they share"});
  }
  add_flap_findings(plan, node, sighting, findings);
}

}  // namespace porpoise::networkmgr
