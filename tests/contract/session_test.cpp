// Sessions, and what they say about the cluster.
#include <map>

#include "sisci/local/blocking_client.hpp"
#include "tests/contract/contract.hpp"
#include "tests/rig/needs.hpp"

namespace porpoise::test {
namespace {

CONTRACT_SUITE(Sessions, {.nodes = 3, .fabrics = 2});

TEST_P(Sessions, KnowTheirNodeAndListAllNodesInOrder) {
  EXPECT_EQ(near.node(), kNear);
  EXPECT_EQ(near.nodes(), cluster.first_nodes());
  EXPECT_EQ(far.call([](Session& session) { return session.node(); }), kFar);
  EXPECT_EQ(far.call([](Session& session) { return session.nodes(); }), cluster.first_nodes());
}

TEST_P(Sessions, ListOneAdapterForEachFabric) {
  NEEDS_TWO_FABRICS();
  const auto adapters = near.adapters();
  ASSERT_EQ(adapters.size(), 2U);
  for (std::uint8_t number = 0; number < 2; ++number) {
    EXPECT_EQ(adapters[number].number, AdapterNo{number});
    EXPECT_EQ(adapters[number].fabric, std::string_view(GetParam()).substr(0, 3));
    EXPECT_TRUE(adapters[number].link_up);
  }
}

// Also proves that the run on the simulated link has loaded that library.
TEST_P(Sessions, CanMapUnlessTheLinkIsSimulatedOrEthernet) {
  const char* libraries = ::secure_getenv("LD_LIBRARY_PATH");
  const bool simulated = libraries != nullptr && std::string(libraries).ends_with("/simulated");
  const bool maps = !simulated && !std::string_view(GetParam()).starts_with("eth");
  EXPECT_EQ(can_map(), maps);
  EXPECT_EQ(far.call([](Session& session) { return session.adapters().at(0).can_map; }), maps);
}

// Proves that the runs on eth use the frames that they are named for.
TEST_P(Sessions, SendRawFramesOnlyOnARawFabric) {
  const bool is_raw = std::string_view(GetParam()) == "eth_raw";
  NEEDS(!is_raw || os::Fd(::socket(AF_PACKET, SOCK_DGRAM, 0)), "CAP_NET_RAW");
  const auto segment = offer(far);
  ok(connect_to(near).put(0, pattern(kBlock, 1)));
  auto manager = ok(local::BlockingClient::connect(cluster.runtime_dir(), kNear));
  const local::Status status = ok(manager.ask(local::GetStatus{}));
  std::map<std::string, std::uint64_t> frames;
  for (const auto& [kind, count] : status.adapters.at(0).frames) {
    frames[kind] = count;
  }
  EXPECT_EQ(frames["sent_raw"] != 0, is_raw);
  EXPECT_EQ(frames["sent_udp"] != 0, is_on_eth() && !is_raw);
}

TEST_P(Sessions, SeeTheStateOfEachLink) {
  NEEDS_TWO_FABRICS();
  cluster.link_down(kNear, kSecondAdapter);
  EXPECT_TRUE(eventually([&] { return !near.adapters().at(1).link_up; }));
  EXPECT_TRUE(near.adapters().at(0).link_up);
  cluster.link_up(kNear, kSecondAdapter);
  EXPECT_TRUE(eventually([&] { return near.adapters().at(1).link_up; }));
}

TEST_P(Sessions, TellALinkThatAnAdminHasDisabled) {
  EXPECT_TRUE(ok(near.link({})).up && ok(near.link({})).enabled);
  cluster.link_down(kNear);
  EXPECT_TRUE(eventually([&] { return !ok(near.link({})).up; }));
  EXPECT_FALSE(ok(near.link({})).enabled);
  EXPECT_FAILS(near.link(AdapterNo{7}), Errc::no_such_adapter);
}

TEST_P(Sessions, FindNodesByName) {
  EXPECT_EQ(ok(near.find_node("localhost")), kNear);
  EXPECT_EQ(ok(near.find_node("Node8")), kFar);
  EXPECT_EQ(ok(near.find_node("8")), kFar);
  EXPECT_FAILS(near.find_node("192.0.2.1"), Errc::no_such_node);
  EXPECT_FAILS(near.find_node(std::string("127.0.0.1\0x", 11)), Errc::no_such_node);
}

TEST_P(Sessions, ProbeEveryNodeOnEveryAdapter) {
  NEEDS_TWO_FABRICS();
  for (const NodeId node : cluster.first_nodes()) {
    EXPECT_OK(near.probe(node));
    EXPECT_OK(near.probe(node, kSecondAdapter));
  }
}

TEST_P(Sessions, LearnFromAProbeWhatIsInTheWay) {
  NEEDS_TWO_FABRICS();
  EXPECT_FAILS(near.probe(NodeId{16}), Errc::no_such_node);
  EXPECT_FAILS(near.probe(kFar, AdapterNo{2}), Errc::no_such_adapter);
  cluster.link_down(kFar);
  EXPECT_FAILS(near.probe(kFar), Errc::link_down);
  EXPECT_OK(near.probe(kFar, kSecondAdapter));
  const NodeId last = cluster.last_node();
  EXPECT_EQ(near.probe(last).has_value(), last != kFar);
  cluster.kill_manager(last);
  EXPECT_FAILS(near.probe(last, kSecondAdapter), Errc::node_unreachable);
}

TEST_P(Sessions, LiveAsLongAsAnythingMadeFromThem) {
  const auto theirs = offer(far);
  const auto ours = offer(cluster.open(kNear));
  const auto connection = connect_to(cluster.open(kNear));
  ok(connection.put(0, pattern(kBlock, 1)));
  EXPECT_TRUE(has_pattern(contents(theirs), 1));
  EXPECT_OK(try_connect(far));
}

TEST_P(Sessions, ServeManyThreadsAtOnce) {
  const auto segment = offer(far);
  const auto work = [&] {
    for (int round = 0; round < 25; ++round) {
      auto own = ok(LocalSegment::create(near, kAnyId, kBlock));
      ok(own.export_on());
      EXPECT_EQ(ok(RemoteSegment::connect(near, kNear, own.id())).id(), own.id());
      EXPECT_OK(try_connect(near));
    }
  };
  const std::array threads{in_background(work), in_background(work), in_background(work)};
}

}  // namespace
}  // namespace porpoise::test
