// scibench2, scipp, dma_bench and intr_bench, as users run them. No test here asserts a speed.
#include <gmock/gmock.h>

#include <list>
#include <nlohmann/json.hpp>

#include "tests/bench/programs.hpp"
#include "tests/rig/expect.hpp"
#include "tests/rig/procfs.hpp"

namespace porpoise::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const Arguments kToolNames = {"scibench2", "scipp", "dma_bench", "intr_bench"};
const Arguments kBriefly = {"-size", "64", "-seconds", "0.002"};
const Arguments kEndlessly = {"-size", "64:64", "-seconds", "3600"};

class Tools : public testing::Test {
 protected:
  [[nodiscard]] Arguments command(const std::string& tool, NodeId node, NodeId partner,
                                  const char* role, Arguments more) const {
    more.insert(more.begin(), {"-rn", text(partner), role});
    return run_on(node, program(tool), more);
  }

  [[nodiscard]] Process server(const std::string& tool, const Arguments& more = {}) const {
    return Process(command(tool, kFar, kNear, "-server", more), cluster_.environment());
  }

  [[nodiscard]] Process client(const std::string& tool, const Arguments& more) const {
    return Process(command(tool, kNear, kFar, "-client", more), cluster_.environment());
  }

  // The client's outcome, once the server has succeeded.
  [[nodiscard]] Outcome run_pair(const std::string& tool, const Arguments& for_both) const {
    Process serving = server(tool, for_both);
    Outcome outcome = client(tool, for_both).finish();
    EXPECT_TRUE(exits(serving.finish(), 0, {"served node 4"}));
    return outcome;
  }

  [[nodiscard]] bool has_programs(NodeId node, std::uint64_t count) const {
    return eventually([&] { return cluster_.status(node).programs >= count; });
  }

  // A trial adds two sessions to the program's own, and then a segment.
  [[nodiscard]] bool trial_runs() const {
    return has_programs(kNear, 3) && eventually([&] { return cluster_.status(kFar).segments > 0; });
  }

  Cluster cluster_{{.nodes = 3, .fabrics = 2}};
};

TEST_F(Tools, EachPrintsATableOfItsSizes) {
  const std::map<std::string, Words> expected = {
      {"scibench2", {"SCIMemCpy", "memcpy ", " 8 B", "64 KiB"}},
      {"scipp", {"ping-pong ", "99%", " 8 B", "8 KiB", "one way"}},
      {"dma_bench", {"dma-push", "64 B", "4 MiB", "DMA ran on the CPU"}},
      {"intr_bench", {"sleeping", "data ", "1 KiB"}}};
  for (const auto& [tool, words] : expected) {
    const Outcome outcome = run_pair(tool, {"-seconds", "0.002"});
    EXPECT_TRUE(exits(outcome, 0, words));
    EXPECT_TRUE(mentions(outcome.out, {"fabric shm", "LATENCY", "BANDWIDTH", "B/s", "intact"}));
  }
}

TEST_F(Tools, TheClientMayStartFirst) {
  Process early = client("scipp", kBriefly);
  ASSERT_TRUE(has_programs(kNear, 1));
  EXPECT_TRUE(exits(server("scipp").finish(), 0));
  EXPECT_TRUE(exits(early.finish(), 0, {"64 B"}));
}

TEST_F(Tools, ObeySizeLoopsAdapterAndDirection) {
  cluster_.link_down(kFar, AdapterNo{0});
  const TempDir directory;
  const std::string file = directory.path() / "figures.json";
  for (const auto& [tool, test] :
       {std::pair("scibench2", "memcpy-pull"), std::pair("dma_bench", "dma-pull")}) {
    const Outcome outcome = run_pair(
        tool, {"-adapterno", "1", "-size", "100:300", "-loops", "1001", "-pull", "-json", file});
    EXPECT_TRUE(exits(outcome, 0, {"adapter 1", test}));
    const auto report = nlohmann::json::parse(read_file(file));
    std::vector<int> sizes;
    for (const auto& result : report.at("results")) {
      EXPECT_EQ(result.at("operations"), 1001);
      EXPECT_GT(result.at("bytes_per_second"), 0);
      sizes.push_back(result.at("size"));
    }
    EXPECT_THAT(sizes, ElementsAre(100, 200, 300));
  }
}

TEST_F(Tools, ASingleLoopIsEnough) {
  EXPECT_TRUE(exits(run_pair("scipp", {"-size", "8", "-loops", "1"}), 0, {" 1 ", "B/s"}));
}

TEST_F(Tools, WorkWhenBothSidesShareOneCpu) {
  Arguments options = kBriefly;
  options.insert(options.end(), {"-cpu", text(allowed_cpus().back())});
  for (const std::string& tool : kToolNames) {
    const Outcome outcome = run_pair(tool, options);
    EXPECT_TRUE(exits(outcome, 0, {"both on one CPU", "intact"}));
    EXPECT_THAT(outcome.out, Not(HasSubstr("spinning")));
  }
}

TEST_F(Tools, DifferentToolsAndPairsOfNodesRunAtOnce) {
  std::list<Process> processes;
  for (const char* role : {"-server", "-client"}) {
    const bool serves = processes.empty();
    for (const char* tool : {"scibench2", "dma_bench"}) {
      for (const NodeId node : {kNear, kThird}) {
        processes.emplace_back(
            command(tool, serves ? kFar : node, serves ? node : kFar, role, kBriefly),
            cluster_.environment());
      }
    }
  }
  for (Process& process : processes) {
    EXPECT_TRUE(exits(process.finish(), 0));
  }
}

TEST_F(Tools, EitherSideFailsWhenTheOtherDies) {
  for (const std::string& tool : kToolNames) {
    for (const bool kill_server : {true, false}) {
      SCOPED_TRACE(tool);
      ASSERT_TRUE(eventually(
          [&] { return cluster_.status(kNear).programs + cluster_.status(kFar).programs == 0; }));
      Process serving = server(tool);
      Process leading = client(tool, kEndlessly);
      ASSERT_TRUE(trial_runs());
      kill_and_wait((kill_server ? serving : leading).pid());
      EXPECT_TRUE(exits((kill_server ? leading : serving).finish(), 1,
                        {kill_server ? "node 8 ended" : "node 4 ended"}));
    }
  }
}

TEST_F(Tools, BothSidesFailWhenTheLinkDoes) {
  Process serving = server("scipp");
  Process leading = client("scipp", kEndlessly);
  ASSERT_TRUE(trial_runs());
  cluster_.link_down(kFar);
  EXPECT_TRUE(exits(leading.finish(), 1, {"link"}));
  EXPECT_TRUE(exits(serving.finish(), 1, {"link"}));
}

TEST_F(Tools, AClientGivesUpOnAServerThatNeverComes) {
  EXPECT_TRUE(exits(client("scipp", {"-timeout", "0"}).finish(), 1,
                    {"no server", "`scipp -rn 4 -server` on node 8"}));
}

TEST_F(Tools, BothSidesSayThatTheyAreDifferentTools) {
  Process serving = server("scipp");
  Outcome outcome;
  ASSERT_TRUE(eventually([&] {
    outcome = client("dma_bench", {"-timeout", "0"}).finish();
    return !mentions(outcome.err, {"no server"});
  }));
  EXPECT_TRUE(exits(outcome, 1, {"node 8 runs scipp, not dma_bench"}));
  EXPECT_TRUE(exits(serving.finish(), 1, {"node 4 runs dma_bench, not scipp"}));
}

TEST_F(Tools, RefuseBadArgumentsAndNameThem) {
  const std::vector<std::pair<Arguments, Words>> refusals = {
      {{"-server"}, {"either -server or -client"}},
      {{"-fast"}, {"-fast", "-help"}},
      {{"-pull"}, {"no option '-pull'"}},
      {{"-size"}, {"-size needs a value"}},
      {{"-size", "lots"}, {"lots"}},
      {{"-size", "4"}, {"too small"}},
      {{"-size", "2K"}, {"at most 1 KiB"}},
      {{"-loops", "0"}, {"-loops", "'0'"}},
      {{"-loops", "-1"}, {"-loops", "'-1'"}},
      {{"-loops", "5", "-seconds", "1"}, {"not both"}},
      {{"-seconds", "nan"}, {"-seconds", "nan"}},
      {{"-rn", "east"}, {"east"}},
      {{"-rn", "40"}, {"node 40"}},
      {{"-adapterno", "3"}, {"adapter 3"}},
      {{"-cpu", "9999"}, {"CPU 9999"}},
      {{"-json", "/dev/null/file"}, {"/dev/null/file"}}};
  for (const auto& [arguments, words] : refusals) {
    const Outcome outcome = client("intr_bench", arguments).finish();
    EXPECT_TRUE(exits(outcome, 1, words));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST(ToolsWithoutACluster, GiveHelpAndSayHowToStartOne) {
  const Cluster none({.nodes = 0});
  for (const std::string& tool : kToolNames) {
    EXPECT_TRUE(exits(run({program(tool), "-help"}), 0, {tool + " -rn NODE", "-adapterno"}));
    EXPECT_TRUE(exits(run({program(tool)}), 1, {"-rn NODE"}));
    EXPECT_TRUE(exits(run({program(tool), "-rn", "8", "-client"}, none.environment()), 1,
                      {"porpoise local up"}));
  }
}

}  // namespace
}  // namespace porpoise::test
