// Verdicts on clusters that are too large, or need too many cards, to be built for a test.
#include "networkmgr/watch/assessment.hpp"

#include <gmock/gmock.h>

#include <random>

#include "networkmgr/watch/history.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::networkmgr {
namespace {

using namespace std::chrono_literals;
using Pulse = proto::Neighbour;

/// Healthy hosts on ntb, to be damaged.
struct Model {
  Model(unsigned count, Topology topology, std::size_t fabrics = 1) {
    Config config{.manager = {.address = "head:3443"}};
    config.fabrics.resize(fabrics, {.topology = topology});
    for (unsigned index = 0; index < count; ++index) {
      config.nodes.push_back({fmt::format("h{}", index), nth_node_id(index)});
    }
    plan = Plan(config);
    for (const NodeId node : plan.nodes()) {
      sightings[node].contact = Contact::attending;
      for (std::size_t fabric = 0; fabric < fabrics; ++fabric) {
        sightings[node].report.add_adapters()->set_enabled(true);
        for (const NodeId other : plan.neighbours(fabric, node)) {
          hear(number(node), number(other), Pulse::BEATING, fabric);
        }
      }
    }
  }

  proto::AdapterStatus& adapter(int node, std::size_t fabric = 0) {
    return *sightings.at(static_cast<NodeId>(node))
                .report.mutable_adapters(static_cast<int>(fabric));
  }

  void hear(int node, int other, Pulse::Pulse pulse, std::size_t fabric = 0) {
    auto& all = *adapter(node, fabric).mutable_neighbours();
    const auto known = std::find_if(all.begin(), all.end(), [&](const auto& each) {
      return static_cast<int>(each.node()) == other;
    });
    proto::Neighbour& seen = known != all.end() ? *known : *all.Add();
    seen.set_node(static_cast<std::uint32_t>(other));
    seen.set_pulse(pulse);
    seen.set_adapter(static_cast<std::uint32_t>(fabric));
  }

  void link(int one, int other, Pulse::Pulse pulse, std::size_t fabric = 0) {
    hear(one, other, pulse, fabric);
    hear(other, one, pulse, fabric);
  }

  void port(int node, Pulse::Pulse pulse, std::size_t fabric = 0) {
    for (const NodeId other : plan.neighbours(fabric, static_cast<NodeId>(node))) {
      link(node, number(other), pulse, fabric);
    }
  }

  void set_contact(int node, Contact contact) {
    sightings[static_cast<NodeId>(node)].contact = contact;
  }

  /// Such as "FAILED cut_off:8 dead_link:8-12".
  [[nodiscard]] std::string verdict() const {
    const proto::ClusterStatus status = assess(plan, 0, sightings);
    std::string text = status.state();
    for (const proto::Finding& finding : status.findings()) {
      text += fmt::format(" {}:{}", finding.cause(), finding.node());
      text += finding.has_peer() ? fmt::format("-{}", finding.peer()) : "";
    }
    return text;
  }

  Plan plan;
  Sightings sightings;
};

TEST(Verdicts, CallPartialMeshesHealthyAndCostTheSameForEachNodeOfALargeOne) {
  for (const Topology topology : {Topology::mesh, Topology::chain, Topology::ring}) {
    for (const unsigned count : {1U, 2U, 3U, 9U, 10U, 1024U}) {
      const Model model(count, topology);
      EXPECT_EQ(model.verdict(), "UP");
      EXPECT_LE(model.plan.neighbours(0, NodeId{4}).size(), count < 10 ? 8U : 4U);
    }
  }
}

TEST(Verdicts, BlameTheCableOfARingAndThePortOfASwitch) {
  Model ring(5, Topology::ring, 2);
  ring.link(8, 12, Pulse::NO_LINK);
  EXPECT_EQ(ring.verdict(), "DEGRADED dead_link:8-12");
  ring.link(8, 12, Pulse::NO_LINK, 1);
  EXPECT_EQ(ring.verdict(), "FAILED cut_off:8 dead_link:8-12 dead_link:8-12");

  Model mesh(64, Topology::mesh, 2);
  mesh.port(40, Pulse::NO_LINK);
  EXPECT_EQ(mesh.verdict(), "DEGRADED dead_link:40");
  // Each still has a fabric, but not the same one.
  mesh.port(200, Pulse::SILENT, 1);
  EXPECT_EQ(mesh.verdict(), "FAILED cut_off:40 dead_link:40 dead_link:200");
}

TEST(Verdicts, TellByTheKernelsLinkWhetherAHostOutlivedItsManager) {
  for (const Contact contact : {Contact::late, Contact::silent, Contact::closed}) {
    Model model(2, Topology::mesh);
    model.set_contact(8, contact);
    EXPECT_EQ(model.verdict(), contact == Contact::late ? "UP" : "REDUCED dead_ethernet:8");
    model.hear(4, 8, Pulse::SILENT);
    EXPECT_EQ(model.verdict(), "REDUCED dead_manager:8");
    model.hear(4, 8, Pulse::NO_LINK);
    EXPECT_EQ(model.verdict(), "FAILED dead_node:8");
  }
}

TEST(Verdicts, NameCablesThatLeadToTheWrongHostAndATwinAndDriversThatDiffer) {
  Model chain(4, Topology::chain, 2);
  chain.link(4, 8, Pulse::NO_LINK);
  chain.link(12, 16, Pulse::NO_LINK);
  chain.link(4, 16, Pulse::BEATING);
  EXPECT_EQ(chain.verdict(), "DEGRADED swapped_cable:4-16");

  Model twins(2, Topology::mesh);
  twins.hear(4, 4, Pulse::BEATING);
  EXPECT_EQ(twins.verdict(), "DEGRADED duplicate_node_id:4-4");

  Model pair(2, Topology::mesh, 2);
  pair.link(4, 8, Pulse::NO_LINK);
  pair.adapter(8).add_problems("the peer's driver speaks version 2 and ours version 1");
  EXPECT_EQ(pair.verdict(), "DEGRADED version_mismatch:4-8");
}

TEST(Verdicts, AreFailedExactlyWhenSomePairHasNoFabricLeft) {
  std::mt19937 random(6);
  for (int round = 0; round < 300; ++round) {
    Model model(static_cast<unsigned>(2 + random() % 7), static_cast<Topology>(random() % 3), 2);
    bool is_any_broken = false;
    bool is_any_cut = false;
    for (const NodeId node : model.plan.nodes()) {
      for (const NodeId other : model.plan.neighbours(0, node)) {
        int broken = 0;
        for (std::size_t fabric = 0; fabric < 2 && node < other; ++fabric) {
          if (random() % 5 == 0) {
            model.link(number(node), number(other), Pulse::NO_LINK, fabric);
            ++broken;
          }
        }
        is_any_broken = is_any_broken || broken != 0;
        is_any_cut = is_any_cut || broken == 2;
      }
    }
    ASSERT_THAT(model.verdict(), testing::StartsWith(is_any_cut      ? "FAILED"
                                                     : is_any_broken ? "DEGRADED"
                                                                     : "UP"));
  }
}

struct Histories : testing::Test {
  Histories() { history.on_joined(start); }

  std::vector<NodeId> report(Pulse::Pulse pulse, os::Deadline now, std::uint64_t flaps = 0) {
    proto::NodeStatus status;
    status.add_adapters()->set_flaps(flaps);
    proto::Neighbour& seen = *status.mutable_adapters(0)->add_neighbours();
    seen.set_node(8);
    seen.set_pulse(pulse);
    history.on_heard(now, patience);
    return history.on_report(status, now);
  }

  const os::Deadline start = os::Deadline() + 1h;
  const Patience patience = Patience::from({});
  History history;
};

TEST_F(Histories, DoubtABadPulseForTwoBeatsFromItsFirstReport) {
  EXPECT_THAT(report(Pulse::SILENT, start), testing::ElementsAre(NodeId{8}));
  EXPECT_THAT(report(Pulse::SILENT, start + 90ms), testing::IsEmpty());
  EXPECT_TRUE(history.doubts(0, NodeId{8}, start + 99ms, patience));
  EXPECT_FALSE(history.doubts(0, NodeId{8}, start + 100ms, patience));
}

TEST_F(Histories, TellACallThatWasClosedFromOneThatTimedOut) {
  History other = history;
  history.on_left(start + 1s, patience);
  other.on_left(start + 8s, patience);
  EXPECT_EQ(history.sighting(start + 9s, patience).contact, Contact::closed);
  EXPECT_EQ(other.sighting(start + 9s, patience).contact, Contact::silent);
}

TEST_F(Histories, BlameNobodyForTheManagersOwnStandstill) {
  history.on_polled(start);
  EXPECT_EQ(history.sighting(start + 200ms, patience).contact, Contact::late);
  EXPECT_EQ(history.sighting(start + 5s, patience).contact, Contact::silent);
  history.forgive(start + 5s);
  EXPECT_EQ(history.sighting(start + 5s, patience).contact, Contact::attending);
}

TEST_F(Histories, CountOnlyTheFlapsOfTheLastWindow) {
  report(Pulse::BEATING, start, 100);
  report(Pulse::BEATING, start + 1s, 104);
  EXPECT_EQ(history.sighting(start + 1s, patience).flapping_adapters, 0U);
  report(Pulse::BEATING, start + 30s, 105);
  EXPECT_EQ(history.sighting(start + 60s, patience).flapping_adapters, 1U);
  EXPECT_EQ(history.sighting(start + 61s, patience).flapping_adapters, 0U);
}

}  // namespace
}  // namespace porpoise::networkmgr
