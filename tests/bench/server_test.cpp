// `porpoise bench --serve` and its leaders, as real processes. No test here asserts a speed.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "bench/protocol.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "tests/rig/cluster.hpp"
#include "tests/rig/expect.hpp"
#include "tests/rig/needs.hpp"
#include "tests/rig/procfs.hpp"

namespace porpoise::test {
namespace {

using bench::Answer;
using bench::kServerPort;
using bench::Order;

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const std::string& name : names_in("/proc")) {
    if (pid_t id = 0; std::istringstream(name) >> id && status_field(id, "PPid") == text(parent)) {
      children.push_back(id);
    }
  }
  return children;
}

Order sound_order() {
  return Order::of("channel", "latency", {.port = Port{bench::kFirstRunPort}});
}

Result<Channel> dial(const Session& session, Timeout wait = kPatience) {
  return Channel::connect(session, kFar, kServerPort,
                          {.wait = wait, .max_message = bench::kMaxProtocolMessage});
}

// Two nodes that each see only their own manager's socket, as on two hosts.
class TwoHosts : public testing::Test {
 protected:
  explicit TwoHosts(ClusterOptions options = {.fabrics = 2}) : cluster_(std::move(options)) {
    for (const NodeId node : {kNear, kFar}) {
      const std::string socket = local::node_file(node, "sock");
      std::filesystem::create_directory(hosts_.path() / text(node));
      std::filesystem::create_symlink(cluster_.runtime_dir() / socket,
                                      hosts_.path() / text(node) / socket);
    }
  }

  [[nodiscard]] Process start_on(NodeId node, Arguments arguments) const {
    arguments.insert(arguments.begin(), program("porpoise"));
    return Process(arguments, {{"PORPOISE_RUNTIME_DIR", hosts_.path() / text(node)}});
  }

  [[nodiscard]] Process serve() const { return start_on(kFar, {"bench", "--serve"}); }

  [[nodiscard]] Process start_leader(Arguments arguments) const {
    arguments.insert(arguments.begin(), "bench");
    return start_on(kNear, std::move(arguments));
  }

  [[nodiscard]] Outcome lead(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--seconds", "0.01"});
    return start_leader(std::move(arguments)).finish();
  }

  [[nodiscard]] nlohmann::json report(Arguments arguments) const {
    arguments.emplace_back("--json");
    const Outcome outcome = lead(std::move(arguments));
    EXPECT_TRUE(exits(outcome, 0));
    return nlohmann::json::parse(outcome.out);
  }

  void expect_service() const {
    EXPECT_TRUE(exits(lead({"channel", "latency", "--size", "8"}), 0, {"channel latency"}));
  }

  // The process of a follower of `latency segment`, once it is under way.
  [[nodiscard]] pid_t await_follower(const Process& server) const {
    EXPECT_TRUE(eventually([&] { return cluster_.status(kFar).segments == 1; }));
    return children_of(children_of(server.pid()).at(0)).at(0);
  }

  const Arguments endless_ = {"latency", "segment", "--size", "8", "--seconds", "3600"};
  Cluster cluster_;
  TempDir hosts_;
};

TEST_F(TwoHosts, ALeaderFindsTheServerByItselfAndRunsEverything) {
  const Process server = serve();
  const auto json = report({});
  EXPECT_EQ(json.at("server"), true);
  EXPECT_EQ(json.at("nodes"), nlohmann::json({4, 8}));
  std::set<std::string> kinds;
  for (const auto& result : json.at("results")) {
    EXPECT_GT(result.at("operations"), 0) << result;
    kinds.insert(result.at("kind").get<std::string>());
  }
  EXPECT_THAT(kinds, testing::UnorderedElementsAre("latency", "bandwidth", "interrupt", "dma",
                                                   "channel", "stream", "connect"));
}

TEST_F(TwoHosts, ReportsNameTheServersCpuAndNeverCallItShared) {
  const int cpu = allowed_cpus().front();
  const Process server = start_on(kFar, {"bench", "--serve", "--cpus", text(cpu)});
  const Outcome outcome = lead({"interrupt", "spinning", "--cpus", text(cpu)});
  EXPECT_TRUE(exits(outcome, 0, {"CPU " + text(cpu) + " here and the server's CPU " + text(cpu)}));
  EXPECT_EQ(outcome.err, "");
  const int other = allowed_cpus().back();
  EXPECT_EQ(report({"interrupt", "sleeping", "--cpus", text(other)}).at("cpus"),
            nlohmann::json({other, cpu}));
}

TEST_F(TwoHosts, TheRequestTravelsOnTheLeadersAdapter) {
  const Process server = serve();
  cluster_.link_down(kFar, AdapterNo{0});
  EXPECT_EQ(report({"dma", "--size", "4K", "--adapter", "1"}).at("adapter"), 1);
}

TEST_F(TwoHosts, TheExtremesThatAUserMayAskForAreServed) {
  const Process server = serve();
  EXPECT_TRUE(exits(lead({"stream", "--rate", "10000000", "--deadline", "0.001"}), 0));
  EXPECT_TRUE(
      exits(start_leader({"stream", "--rate", "1", "--deadline", "60000000", "--seconds", "0.001"})
                .finish(),
            0));
}

TEST_F(TwoHosts, PeerUsesTheServerEvenOnOneHost) {
  const Process server = serve();
  EXPECT_TRUE(exits(cluster_.porpoise({"bench", "connect", "--peer", "8", "--seconds", "0.01"}), 0,
                    {"the server's CPU", "1000 segments"}));
}

TEST_F(TwoHosts, TheDemoRunsOnTheClusterAndDoesNotClaimToRemoveIt) {
  const Process server = serve();
  const Outcome outcome = start_on(kNear, {"demo", "--peer", "8"}).finish();
  EXPECT_TRUE(exits(outcome, 0, {"server's CPU", "Remote memory", "DMA", "Multicast", "intact"}));
  EXPECT_FALSE(mentions(outcome.out, {"removed"}));
}

TEST_F(TwoHosts, WithoutAServerTheLeaderSaysHowToStartOne) {
  Process demo = start_on(kNear, {"demo", "--peer", "8"});
  EXPECT_TRUE(exits(lead({}), 1, {"node 8", "porpoise bench --serve"}));
  EXPECT_TRUE(exits(demo.finish(), 1, {"node 8", "porpoise bench --serve"}));
}

TEST_F(TwoHosts, TheLimitsAreMeasuredOnThisHostAndNeverWithAServer) {
  const auto json = report({"limits", "eventfd"});
  EXPECT_EQ(json.at("nodes"), nlohmann::json({4, 4}));
  EXPECT_EQ(json.at("server"), false);
  EXPECT_TRUE(exits(lead({"limits", "--peer", "8"}), 1, {"one host", "--peer"}));
}

TEST_F(TwoHosts, OptionsThatDoNotFitAreRefused) {
  const std::string cpu = text(allowed_cpus().front());
  EXPECT_TRUE(exits(lead({"--serve"}), 1, {"only --cpus", "--seconds"}));
  EXPECT_TRUE(exits(lead({"--peer", "8", "--nodes", "4,8"}), 2, {"--peer", "--nodes"}));
  EXPECT_TRUE(exits(lead({"--peer", "7"}), 1, {"not a node id"}));
  EXPECT_TRUE(exits(lead({"--peer", "40"}), 1, {"node 40"}));
  EXPECT_TRUE(exits(lead({"--cpus", cpu + "," + cpu}), 1, {"--serve --cpus"}));
}

TEST_F(TwoHosts, ASecondServerIsRefusedAndTheFirstGoesOn) {
  const Process server = serve();
  expect_service();
  EXPECT_TRUE(exits(serve().finish(), 1, {"already runs on node 8"}));
  expect_service();
}

TEST_F(TwoHosts, LeadersTakeTurns) {
  const Process server = serve();
  Process other = start_leader({"channel", "--seconds", "0.01"});
  EXPECT_TRUE(exits(lead({"dma"}), 0));
  EXPECT_TRUE(exits(other.finish(), 0));
}

TEST_F(TwoHosts, TheServerOutlivesAKilledLeaderAndEndsItsFollower) {
  const Process server = serve();
  const Process leader = start_leader(endless_);
  const pid_t follower = await_follower(server);
  kill_and_wait(leader.pid());
  EXPECT_TRUE(ends(follower));
  expect_service();
}

TEST_F(TwoHosts, ALeaderThatOrdersAndLeavesHoldsNobodyUp) {
  const Process server = serve();
  const Session session = cluster_.open(kNear);
  for (int round = 0; round < 3; ++round) {
    auto channel = ok(dial(session));
    EXPECT_OK(bench::send_call(channel, {.order = sound_order()}));
    // A follower that is not cancelled waits longer than this for its leader.
    EXPECT_OK(ok(bench::receive_answer(channel, 20s)).outcome());
  }
}

TEST_F(TwoHosts, AKilledFollowerIsReportedWithItsSignal) {
  const Process server = serve();
  Process leader = start_leader(endless_);
  ::kill(await_follower(server), SIGKILL);
  EXPECT_TRUE(exits(leader.finish(), 1, {"latency segment", "node 8", "signal 9"}));
  expect_service();
}

TEST_F(TwoHosts, AFollowerThatCannotStartIsReportedWithItsCause) {
  const Process server = serve();
  expect_service();
  std::filesystem::remove_all(hosts_.path() / text(kFar));
  EXPECT_TRUE(exits(lead({"channel"}), 1, {"on node 8", (hosts_.path() / text(kFar)).native()}));
}

TEST_F(TwoHosts, AStoppedServerLeavesNoProcessAndItsLeaderIsTold) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    Process server = serve();
    Process leader = start_leader(endless_);
    const pid_t follower = await_follower(server);
    const pid_t helper = children_of(server.pid()).at(0);
    ::kill(server.pid(), signal);
    EXPECT_TRUE(exits(leader.finish(), 1, {"server on node 8 has ended"}));
    EXPECT_TRUE(ends(follower) && ends(helper));
    EXPECT_TRUE(mentions(server.finish().out, {"porpoise bench --peer 8"}));
    EXPECT_TRUE(eventually([&] { return cluster_.status(kFar).segments == 0; }));
  }
}

TEST_F(TwoHosts, ALinkThatFailsEndsTheTrialButNotTheServer) {
  const Process server = serve();
  Process leader = start_leader({"channel", "latency", "--size", "8", "--seconds", "3600"});
  EXPECT_TRUE(eventually([&] { return cluster_.status(kFar).programs == 2; }));
  cluster_.link_down(kFar);
  EXPECT_TRUE(exits(leader.finish(), 1, {"link"}));
  cluster_.link_up(kFar);
  expect_service();
}

TEST_F(TwoHosts, OrdersThatNoUserCouldGiveAreRefused) {
  const Process server = serve();
  const Session session = cluster_.open(kNear);
  const std::vector<std::pair<void (*)(Order&), std::string>> cases = {
      {[](Order& order) { order.kind = "spe\x1b"; }, "no benchmark 'spe?'"},
      {[](Order& order) { order.test = ""; }, "a kind and a test"},
      {[](Order& order) { order.kind = "limits", order.test = "memcpy"; }, "one host"},
      {[](Order& order) { order.size = 7; }, "too small"},
      {[](Order& order) { order.size = UINT64_MAX; }, "too large"},
      {[](Order& order) { order.kind = "interrupt", order.test = "sleeping", order.size = 9; },
       "no size"},
      {[](Order& order) { order.duration_ns = 0; }, "seconds"},
      {[](Order& order) { order.period_ns = 0; }, "rate"},
      {[](Order& order) { order.deadline_ns = UINT64_MAX; }, "deadline"},
      {[](Order& order) { order.segments = 0; }, "segments"},
      {[](Order& order) { order.port = Port{80}; }, "port"}};
  for (const auto& [spoil, words] : cases) {
    Order order = sound_order();
    spoil(order);
    auto channel = ok(dial(session));
    EXPECT_OK(bench::send_call(channel, {.order = order}));
    EXPECT_FAILS(ok(bench::receive_answer(channel, kPatience)).outcome(), Errc::invalid_argument,
                 "on node 8", words);
  }
  expect_service();
}

TEST_F(TwoHosts, TheServerRefusesOtherVersionsAndNonsense) {
  const Process server = serve();
  const Session session = cluster_.open(kNear);
  auto newer = ok(dial(session));
  EXPECT_OK(bench::send_call(newer, {.version = 77}));
  EXPECT_FAILS(ok(bench::receive_answer(newer, kPatience)).outcome(), Errc::version_mismatch,
               "version 77", "version 1");
  auto garbled = ok(dial(session));
  EXPECT_OK(garbled.send({}));
  EXPECT_FAILS(ok(bench::receive_answer(garbled, kPatience)).outcome(), Errc::protocol_error,
               "malformed");
  expect_service();
}

TEST_F(TwoHosts, ALeaderRefusesAServerOfAnotherVersion) {
  auto listener = ok(Listener::create(cluster_.open(kFar), kServerPort));
  Process leader = start_leader({});
  auto channel = ok(listener.accept(kPatience));
  EXPECT_OK(bench::send_answer(channel, Answer{.version = 77}));
  EXPECT_TRUE(exits(leader.finish(), 1, {"node 8", "version 77", "version 1"}));
}

TEST_F(TwoHosts, TheServerAdmitsNoOtherUser) {
  NEEDS_ROOT();
  const Process server = serve();
  expect_service();
  const auto stranger = cluster_.start(kNear, {}, {.user = User{.uid = 4242, .gid = 4242}});
  EXPECT_FAILS(stranger.call([](Session& session) { return verdict(dial(session)); }),
               Errc::permission_denied);
}

class TwoSmallHosts : public TwoHosts {
 protected:
  TwoSmallHosts() : TwoHosts({.user_quota = "128M"}) {}
};

TEST_F(TwoSmallHosts, TheLargestUsualSizesFitHalfOfA256MiBPool) {
  const Process server = serve();
  for (const char* kind : {"bandwidth", "dma", "channel"}) {
    EXPECT_TRUE(exits(lead({kind}), 0)) << kind;
  }
}

TEST_F(TwoSmallHosts, AFollowersFailureReachesTheLeadersUser) {
  Process server = serve();
  EXPECT_TRUE(exits(lead({"connect", "--size", "50M", "--segments", "3"}), 1,
                    {"connect map", "on node 8", "quota"}));
  expect_service();
  ::kill(server.pid(), SIGTERM);
  EXPECT_TRUE(mentions(server.finish().err, {"for node 4", "quota"}));
}

}  // namespace
}  // namespace porpoise::test
