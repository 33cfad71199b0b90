// `porpoise bench` and `porpoise demo`, as users run them. No test here asserts a speed.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/rig/cluster.hpp"
#include "tests/rig/expect.hpp"
#include "tests/rig/procfs.hpp"

namespace porpoise::test {
namespace {

using Json = nlohmann::json;
using testing::ElementsAreArray;
using testing::IsEmpty;

Json bench(const Cluster& cluster, Arguments arguments) {
  arguments.insert(arguments.begin(), {"bench", "--json", "--seconds", "0.01"});
  const Outcome outcome = cluster.porpoise(arguments);
  EXPECT_TRUE(exits(outcome, 0));
  return Json::parse(outcome.out);
}

Arguments on_one_cpu(Arguments command) {
  command.insert(command.begin(), {"taskset", "-c", text(allowed_cpus().back())});
  return command;
}

void expect_sound_figures(const Json& result) {
  SCOPED_TRACE(result.dump());
  EXPECT_GT(result.at("operations"), 0);
  if (result.contains("bytes_per_second")) {
    const double rate = result.at("operations_per_second");
    EXPECT_GT(rate, 0);
    EXPECT_DOUBLE_EQ(result.at("bytes_per_second"), rate * result.at("size").get<double>());
    return;
  }
  const Json& latency = result.at("latency_ns");
  EXPECT_GT(latency.at("median"), 0);
  EXPECT_GT(latency.at("p99"), 0);
  EXPECT_LE(latency.at("p99"), latency.at("p99.9"));
  EXPECT_LE(latency.at("p99.9"), latency.at("p99.99"));
  EXPECT_LE(latency.at("p99.99"), latency.at("max"));
}

// Each result's `field`, once its figures are checked.
std::vector<Json> column(const Json& report, const char* field) {
  std::vector<Json> values;
  for (const Json& result : report.at("results")) {
    expect_sound_figures(result);
    values.push_back(result.at(field));
  }
  return values;
}

TEST(BenchCommand, EachKindReportsItsTests) {
  const Cluster cluster;
  const std::map<std::string, std::vector<Json>> tests_by_kind = {
      {"latency", {"segment", "multicast"}},
      {"bandwidth", {"copy"}},
      {"interrupt", {"spinning", "sleeping", "data"}},
      {"dma", {"push", "pull"}},
      {"channel", {"latency", "throughput"}},
      {"stream", {"paced"}},
      {"connect", {"map", "map"}},
      {"sisci",
       {"ping-pong", "memcpy", "memcpy-pull", "dma-push", "dma-pull", "spinning", "sleeping",
        "data"}},
      {"limits", {"cache-line", "eventfd", "socket", "memcpy"}}};
  for (const auto& [kind, tests] : tests_by_kind) {
    const Json report = bench(cluster, {kind, "--size", "1001"});
    EXPECT_EQ(column(report, "test"), tests) << kind;
    EXPECT_EQ(report.at("fabric"), "shm");
    EXPECT_EQ(report.at("dma"), "cpu");
    EXPECT_EQ(report.at("private_cluster"), false);
  }
}

TEST(BenchCommand, SweepsSizesBetweenTheChosenNodesAndAdapter) {
  const Cluster cluster({.nodes = 3, .fabrics = 2});
  cluster.link_down(kThird, AdapterNo{0});
  const Json report =
      bench(cluster, {"dma", "push", "--sizes", "256K:1M", "--nodes", "12,8", "--adapter", "1"});
  EXPECT_THAT(column(report, "size"), ElementsAreArray({256 << 10, 512 << 10, 1 << 20}));
  EXPECT_EQ(report.at("nodes"), Json({12, 8}));
  EXPECT_EQ(report.at("adapter"), 1);
}

TEST(BenchCommand, AStreamCountsEveryPeriodAgainstItsDeadline) {
  const Cluster cluster;
  const auto missed = [&](const std::string& deadline) {
    const Json result = bench(
        cluster, {"stream", "--real-time", "--rate", "2000", "--deadline", deadline})["results"][0];
    EXPECT_EQ(result.at("operations"), 20);
    return result.at("missed_deadlines");
  };
  EXPECT_EQ(missed("0.001"), 20);
  EXPECT_EQ(missed("60000000"), 0);
}

TEST(BenchCommand, RunsEverythingOnOneCpuAndAPrivateClusterWhenThatIsAllThereIs) {
  const Cluster none({.nodes = 0});
  const Outcome outcome =
      run(on_one_cpu({program("porpoise"), "bench", "--seconds", "0.01"}), none.environment());
  EXPECT_TRUE(exits(
      outcome, 0,
      {"fabric shm", "alone", "99.99%", "latency segment", "bandwidth copy", "interrupt spinning",
       "dma pull", "channel throughput", "missed the", "connect map", "DMA ran on the CPU"}));
  EXPECT_TRUE(mentions(outcome.err, {"private"}));
}

TEST(BenchCommand, RefusesBadValuesAndNamesThem) {
  const Cluster cluster({.user_quota = "8M"});
  const std::vector<std::pair<Arguments, Words>> refusals = {
      {{"bench", "speed"}, {"speed", "latency"}},
      {{"bench", "--seconds", "nan"}, {"--seconds", "nan"}},
      {{"bench", "--cpus", "9999"}, {"CPU 9999"}},
      {{"bench", "--nodes", "4,8,12"}, {"two nodes"}},
      {{"bench", "--nodes", "4,40"}, {"node 40"}},
      {{"bench", "--adapter", "3"}, {"adapter 3"}},
      {{"bench", "dma", "--real-time"}, {"--real-time", "stream"}},
      {{"bench", "connect", "--segments", "0"}, {"--segments"}},
      {{"bench", "dma", "--size", "64M"}, {"quota"}}};
  for (const auto& [arguments, words] : refusals) {
    const Outcome outcome = cluster.porpoise(arguments);
    EXPECT_NE(outcome.status, 0) << outcome;
    EXPECT_TRUE(mentions(outcome.err, words));
    EXPECT_EQ(outcome.out, "");
  }
}

void expect_whole_demo(const Arguments& command) {
  const TempDir temporary;
  const Outcome outcome = run(command, {{"TMPDIR", temporary.path()}});
  EXPECT_TRUE(exits(outcome, 0,
                    {"shm", "no NTB card", "Remote memory", "DMA", "Interrupts", "of data",
                     "Channel", "Multicast", "B/s", "intact"}));
  EXPECT_THAT(names_in(temporary.path()), IsEmpty());
}

TEST(DemoCommand, ShowsEveryCapabilityAndLeavesNothing) {
  expect_whole_demo({program("porpoise"), "demo"});
}

TEST(DemoCommand, RunsOnOneCpu) { expect_whole_demo(on_one_cpu({program("porpoise"), "demo"})); }

}  // namespace
}  // namespace porpoise::test
