// `porpoise demo`: shows each capability between two nodes, with checked data.
#include <fmt/core.h>

#include <cstdio>

#include "bench/client.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/local_cluster.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::cli {
namespace {

struct Act {
  const char* heading;  // Empty under the same heading as the act before.
  const char* caption;
  const char* kind;
  const char* test;
  const char* size;
};

constexpr Act kActs[] = {
    {"Remote memory", "8 B store, one way", "latency", "segment", "8"},
    {"", "1 MiB copies", "bandwidth", "copy", "1M"},
    {"DMA", "1 MiB pushes", "dma", "push", "1M"},
    {"", "1 MiB pulls", "dma", "pull", "1M"},
    {"Interrupts", "waking a sleeping program", "interrupt", "sleeping", ""},
    {"", "with 64 B of data, one way", "interrupt", "data", "64"},
    {"Channel", "8 B message, one way", "channel", "latency", "8"},
    {"", "8 B messages", "channel", "throughput", "8"},
    {"", "64 KiB messages", "channel", "throughput", "64K"},
    {"Multicast group", "8 B store, one way", "latency", "multicast", "8"},
};

std::string headline(const bench::Figures& figures, std::size_t size) {
  constexpr std::size_t kLeastBulkSize = 1024;
  if (const auto& latency = figures.latency) {
    return fmt::format("{:<11} 99% within {}", bench::time_text(latency->median),
                       bench::time_text(latency->p99));
  }
  const bench::Throughput throughput = figures.throughput.value_or(bench::Throughput{});
  return size < kLeastBulkSize ? rate_text(throughput) : bandwidth_text(throughput);
}

Result<> perform(const Act& act, const bench::Placement& placement) {
  const bench::Parameters parameters{.duration = std::chrono::milliseconds(100),
                                     .scrutiny = bench::Scrutiny::every_byte};
  const auto trials = TRY(bench::plan(
      {.kind = act.kind, .test = act.test, .sizes = act.size, .parameters = parameters}));
  const bench::Trial& trial = trials.front();
  const Result<bench::Figures> figures = bench::run(trial, placement);
  const bool needs_mapping =
      !figures && figures.error().code() == Errc::not_supported && !placement.can_map;
  const std::string outcome = needs_mapping ? "not on this fabric, which cannot map"
                                            : headline(TRY(figures), trial.parameters.size);
  fmt::print("  {:<17}{:<29}{}\n", act.heading, act.caption, outcome);
  std::fflush(stdout);
  return {};
}

std::string fabric_text(const std::string& fabric) {
  if (fabric == "shm") {
    return "shm: this host's memory, with no NTB card involved";
  }
  if (fabric == "ntb") {
    return "ntb: memory windows between hosts, through Linux's NTB drivers";
  }
  return fabric == "eth" ? "eth: frames on Ethernet, with no NTB card involved" : fabric;
}

Result<> perform_all(const bench::Placement& placement, const AdapterInfo& adapter) {
  fmt::print("Porpoise {}: a program on node {} talks to one on node {}, on {}.\n", version(),
             number(placement.leader_node), number(placement.follower_node), cpus_text(placement));
  fmt::print("The fabric is {}.\n\n", fabric_text(adapter.fabric));
  std::fflush(stdout);
  for (const Act& act : kActs) {
    TRY(perform(act, placement));
  }
  fmt::print("\n{}\n", bench::dma_text(adapter));
  return {};
}

Result<> perform_on_private_cluster() {
  const auto cluster = TRY(PrivateCluster::start({.nodes = 2}));
  const auto cpus = TRY(bench::choose_cpus());
  const bench::Placement placement{.runtime_dir = cluster.runtime_dir(),
                                   .leader_node = cluster.nodes().front(),
                                   .follower_node = cluster.nodes().back(),
                                   .cpus = cpus};
  return perform_all(placement, TRY(bench::inspect_path(placement, AdapterNo{0})));
}

constexpr const char* kVerdict =
    "Messages are timed with the making and checking of every byte. All data arrived intact";

Result<int> run_private_demo() {
  TRY(perform_on_private_cluster());
  fmt::print(
      "{},\nand the cluster is removed again.\n"
      "Next: `porpoise local up` starts one that stays, and `porpoise bench` measures more.\n",
      kVerdict);
  return 0;
}

Result<int> run_demo_with_server(const std::string& peer) {
  bench::Placement placement;
  placement.follower_node = TRY(parse_node_id(peer));
  placement.leader_node = TRY(Session::open()).node();
  placement.cpus = TRY(bench::choose_cpus());
  const AdapterInfo adapter = TRY(bench::inspect_path(placement, AdapterNo{0}));
  placement.can_map = adapter.can_map;
  placement.server = TRY(bench::find_server(placement, adapter.number));
  TRY(perform_all(placement, adapter));
  fmt::print("{}.\nNext: `porpoise bench --peer {}` measures more.\n", kVerdict,
             number(placement.follower_node));
  return 0;
}

}  // namespace

void add_demo_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("demo", "Show what Porpoise does");
  const auto peer = std::make_shared<std::optional<std::string>>();
  command.add_option("--peer", *peer, "Use the running cluster, and the server on this node")
      ->type_name("NODE");
  command.footer(
      "Starts two nodes, exchanges checked data between them in every way there is, and removes\n"
      "them. It takes a few seconds, and needs neither root nor hardware.\n"
      "With --peer it starts nothing: run `porpoise bench --serve` on that node first.");
  set_action(command, [peer] { return *peer ? run_demo_with_server(**peer) : run_private_demo(); });
}

}  // namespace porpoise::cli
