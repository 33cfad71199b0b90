// Wrong ids, ranges, sizes and settings: each error has its code and names its cause.
#include <limits>

#include "tests/rig/steps.hpp"

namespace porpoise::test {
namespace {

constexpr std::size_t kHuge = std::numeric_limits<std::size_t>::max();

struct BadInput : testing::Test, TwoNodes {
  // The verdicts on a connection of each kind, to the ids of the rig.
  std::array<Result<>, 4> connect_each(NodeId node, AdapterNo adapter = {}) {
    return {try_connect(near, node, adapter),
            verdict(RemoteInterrupt::connect(near, node, kInterrupt, {.adapter = adapter})),
            verdict(RemoteDataInterrupt::connect(near, node, kInterrupt, {.adapter = adapter})),
            verdict(Channel::connect(near, node, kPort, {.adapter = adapter}))};
  }
};

TEST_F(BadInput, AnUnknownIdIsNamedWithItsKindAndNode) {
  const auto verdicts = connect_each(kFar);
  EXPECT_FAILS(verdicts[0], Errc::not_found, "segment " + text(kSegment), "node 8");
  EXPECT_FAILS(verdicts[1], Errc::not_found, "interrupt " + text(kInterrupt), "node 8");
  EXPECT_FAILS(verdicts[2], Errc::not_found, "data interrupt " + text(kInterrupt), "node 8");
  EXPECT_FAILS(verdicts[3], Errc::not_found, "port " + text(kPort), "node 8");
}

TEST_F(BadInput, ASegmentThatIsNotExportedSaysSo) {
  const auto segment = ok(LocalSegment::create(near, kSegment, kBlock));
  EXPECT_FAILS(try_connect(far), Errc::not_found, text(kSegment), "export");
}

TEST_F(BadInput, ATakenIdIsNamed) {
  const auto segment = offer(near);
  EXPECT_FAILS(LocalSegment::create(near, kSegment, 1), Errc::id_in_use, text(kSegment), "node 4");
}

TEST_F(BadInput, AnUnknownNodeIsNamed) {
  for (const NodeId node : {NodeId{0}, NodeId{5}, NodeId{40}, NodeId{252}, NodeId{65535}}) {
    for (const auto& result : connect_each(node)) {
      EXPECT_FAILS(result, Errc::no_such_node, "node " + text(node));
    }
    EXPECT_FAILS(RemoteSegment::join_group(near, kGroup, 1, {.home = node}), Errc::no_such_node);
  }
}

TEST_F(BadInput, AnUnknownAdapterIsNamed) {
  auto segment = offer(near);
  for (const AdapterNo adapter : {AdapterNo{1}, AdapterNo{255}}) {
    const std::string named = "adapter " + text(adapter);
    for (const auto& result : connect_each(kFar, adapter)) {
      EXPECT_FAILS(result, Errc::no_such_adapter, named);
    }
    EXPECT_FAILS(segment.export_on(adapter), Errc::no_such_adapter, named);
    EXPECT_FAILS(segment.withdraw(Withdraw::force, adapter), Errc::no_such_adapter, named);
    EXPECT_FAILS(RemoteSegment::join_group(near, kGroup, 1, {.adapter = adapter}),
                 Errc::no_such_adapter, named);
  }
}

TEST_F(BadInput, AMistakeThatWaitingCannotCureIsReportedAtOnce) {
  EXPECT_FAILS(RemoteSegment::connect(near, NodeId{40}, kSegment, {.wait = kForever}),
               Errc::no_such_node);
  const auto segment = offer(far, kBlock, {.owner = Access::none});
  EXPECT_FAILS(RemoteSegment::connect(near, kFar, kSegment, {.wait = kForever}),
               Errc::permission_denied, text(kSegment));
}

TEST_F(BadInput, ARangePastTheEndIsNamedAndTouchesNothing) {
  constexpr std::size_t kSize = 1000;
  const auto theirs = offer(far, kSize);
  const auto local = offer(near, kSize);
  const auto remote = connect_to(near);
  auto queue = ok(DmaQueue::create(near));
  Buffer bytes = pattern(8, 1);
  for (const std::size_t offset : {kSize - 7, kSize + 1, kHuge - 7, kHuge}) {
    EXPECT_FAILS(remote.put(offset, bytes), Errc::out_of_range, text(offset), text(kSize));
    EXPECT_FAILS(remote.get(offset, bytes), Errc::out_of_range, text(offset));
    EXPECT_FAILS(remote.map({.offset = offset, .size = 8}), Errc::out_of_range, text(offset));
    EXPECT_FAILS(local.map({.offset = offset, .size = 8}), Errc::out_of_range, text(offset));
    EXPECT_FAILS(queue.push(bytes, remote, offset), Errc::out_of_range, text(offset));
    EXPECT_FAILS(queue.pull(bytes, remote, offset), Errc::out_of_range, text(offset));
    EXPECT_FAILS(queue.push(local, remote, {.local_offset = offset, .size = 8}), Errc::out_of_range,
                 text(offset));
  }
  EXPECT_FAILS(remote.map({.offset = kSize + 1}), Errc::out_of_range);
  EXPECT_FAILS(remote.map({.offset = 1, .size = kHuge}), Errc::out_of_range);
  EXPECT_FAILS(queue.pull(local, remote, {.local_offset = 1, .remote_offset = 1, .size = kHuge}),
               Errc::out_of_range);
  EXPECT_TRUE(has_pattern(bytes, 1));
  EXPECT_TRUE(all_zero(contents(theirs)));
}

TEST_F(BadInput, NothingIsNoSizeForASegmentOrAMapping) {
  EXPECT_FAILS(LocalSegment::create(near, kSegment, 0), Errc::invalid_argument, "byte");
  EXPECT_FAILS(offer(near).map({.size = 0}), Errc::invalid_argument, "byte");
  EXPECT_FAILS(offer(near).map({.access = Access::none}), Errc::invalid_argument, "access");
}

TEST_F(BadInput, AnAbsurdSizeIsRefusedAndTakesNeitherIdNorMemory) {
  for (const std::size_t size : {std::size_t{1} << 50, kHuge / 2, kHuge - 4096, kHuge}) {
    EXPECT_FAILS(LocalSegment::create(near, kSegment, size), Errc::out_of_memory, "ask for less");
    EXPECT_FAILS(ok(LocalSegment::create_empty(near, kSegment)).attach(size), Errc::out_of_memory);
    EXPECT_FAILS(RemoteSegment::join_group(near, kGroup, size), Errc::out_of_memory);
  }
  EXPECT_EQ(cluster.status(kNear).memory_bytes, 0U);
  EXPECT_OK(LocalSegment::create(near, kSegment, kBlock));
}

TEST_F(BadInput, AnOptionOutsideItsRangeIsNamed) {
  const auto listener = make_listener(far);
  for (const std::size_t size : {256 * kMiB + 1, kHuge}) {
    EXPECT_FAILS(Channel::connect(near, kFar, kPort, {.max_message = size}), Errc::invalid_argument,
                 "max_message");
  }
  for (const std::size_t depth : {std::size_t{0}, kMiB + 1, kHuge}) {
    EXPECT_FAILS(DmaQueue::create(near, {.depth = depth}), Errc::invalid_argument, "depth");
  }
  for (const int cpu : {-1, 1000, 1 << 20}) {
    EXPECT_FAILS(Session::open({.runtime_dir = cluster.runtime_dir(), .library_cpus = {cpu}}),
                 Errc::invalid_argument, "CPU");
  }
}

TEST_F(BadInput, AHandleThatWasMovedFromGivesErrors) {
  auto segment = offer(near);
  const auto heir = std::move(segment);
  // NOLINTNEXTLINE(bugprone-use-after-move): that is the mistake under test.
  EXPECT_FAILS(segment.map(), Errc::invalid_state, "moved");
  EXPECT_OK(heir.map());
}

// What a program in `environment` gets from Session::open().
Result<NodeId> open_in(const Environment& environment, const SessionOptions& options = {}) {
  return Peer({.environment = environment})
      .call([](const SessionOptions& given) { return Session::open(given).map(&Session::node); },
            options);
}

TEST(Opening, TakesTheNodeFromTheOptionsOrElseTheEnvironmentOrElseTheLowest) {
  const Cluster cluster({.nodes = 3});
  Environment environment = cluster.environment();
  EXPECT_EQ(ok(open_in(environment)), kNear);
  environment["PORPOISE_NODE"] = "8";
  EXPECT_EQ(ok(open_in(environment)), kFar);
  environment["PORPOISE_RUNTIME_DIR"] = cluster.runtime_dir() / "elsewhere";
  EXPECT_EQ(ok(open_in(environment, {.node = kThird, .runtime_dir = cluster.runtime_dir()})),
            kThird);
}

TEST(Opening, NamesANodeVariableThatIsNoNode) {
  const Cluster cluster;
  Environment environment = cluster.environment();
  for (const char* nonsense : {"four", "-4", "4x", "5", "252", "65540"}) {
    environment["PORPOISE_NODE"] = nonsense;
    EXPECT_FAILS(open_in(environment), Errc::invalid_argument, "PORPOISE_NODE", nonsense);
  }
  environment["PORPOISE_NODE"] = "40";
  EXPECT_FAILS(open_in(environment), Errc::no_such_node, "node 40", "4, 8");
}

TEST(Opening, SaysWhereItLookedAndHowToStartANodeManager) {
  const TempDir empty;
  for (const std::string directory : {empty.path(), empty.path() / "absent"}) {
    EXPECT_FAILS(Session::open({.node = kNear, .runtime_dir = directory}), Errc::no_node_manager,
                 directory, "porpoise local up");
    EXPECT_FAILS(open_in({{"PORPOISE_RUNTIME_DIR", directory}}), Errc::no_node_manager, directory,
                 "porpoise local up");
  }
}

}  // namespace
}  // namespace porpoise::test
