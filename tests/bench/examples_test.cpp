// Runs each C++ program of examples/ as its opening comment says.
#include <gmock/gmock.h>

#include "tests/bench/programs.hpp"
#include "tests/rig/expect.hpp"

namespace porpoise::test {
namespace {

Process start(const Cluster& cluster, NodeId node, const std::string& example,
              const Arguments& arguments = {}) {
  return Process(run_on(node, example_program(example), arguments), cluster.environment());
}

TEST(Examples, HelloGreetsInEitherStartOrder) {
  const Cluster cluster;
  for (const auto& [early, late] : {std::pair(kNear, kFar), std::pair(kFar, kNear)}) {
    Process first = start(cluster, early, "hello");
    ASSERT_TRUE(eventually([&, node = early] { return cluster.status(node).segments == 1; }));
    Process second = start(cluster, late, "hello");
    EXPECT_TRUE(exits(first.finish(), 0, {"Hello from node " + text(late) + "\n"}));
    EXPECT_TRUE(exits(second.finish(), 0, {"Hello from node " + text(early) + "\n"}));
  }
}

TEST(Examples, HelloSaysWhyItCannotRunWithoutACluster) {
  const Cluster cluster;
  cluster.kill_manager(kNear);
  EXPECT_TRUE(exits(start(cluster, kNear, "hello").finish(), 1, {"porpoise local up"}));
}

TEST(Examples, DmaBringsBackTheSquares) {
  const Cluster cluster;
  Process server = start(cluster, kFar, "dma");
  Process client = start(cluster, kNear, "dma");
  constexpr std::uint64_t kCount = 1'000'000;
  const std::string sum = text(kCount * (kCount + 1) * (2 * kCount + 1) / 6);
  EXPECT_TRUE(exits(client.finish(), 0, {"add up to " + sum + "\n"}));
  EXPECT_TRUE(exits(server.finish(), 0, {"Squared 1000000 numbers"}));
}

TEST(Examples, TheEchoServerAnswersSeveralClientsAndOutlivesThem) {
  const Cluster cluster;
  const Process server = start(cluster, kNear, "echo_server");
  Process far = start(cluster, kFar, "echo_client", {"one", "", "three"});
  Process near = start(cluster, kNear, "echo_client", {"four"});
  EXPECT_TRUE(exits(far.finish(), 0, {"Echo: one\nEcho: \nEcho: three\n"}));
  EXPECT_TRUE(exits(near.finish(), 0, {"Echo: four\n"}));
  EXPECT_TRUE(exits(start(cluster, kFar, "echo_client", {"five"}).finish(), 0, {"Echo: five\n"}));
}

TEST(Examples, EveryMulticastMemberSeesEveryOther) {
  const Cluster cluster({.nodes = 3});
  Process members[] = {start(cluster, kThird, "multicast"), start(cluster, kNear, "multicast"),
                       start(cluster, kFar, "multicast")};
  for (Process& member : members) {
    EXPECT_TRUE(exits(member.finish(), 0, {"Node 4 is here\nNode 8 is here\nNode 12 is here\n"}));
  }
}

TEST(Examples, TheSensorLoopDeliversEveryReading) {
  const Cluster cluster;
  Process monitor = start(cluster, kFar, "sensor_loop");
  Process sensor = start(cluster, kNear, "sensor_loop");
  EXPECT_TRUE(exits(sensor.finish(), 0, {"Sent 500 readings, dropped 0"}));
  EXPECT_TRUE(exits(monitor.finish(), 0, {"Received 500 readings", "number 499, -0.962"}));
}

}  // namespace
}  // namespace porpoise::test
