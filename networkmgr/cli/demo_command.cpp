// `porpoise demo`: shows each capability on a private cluster, with checked data.
#include <fmt/core.h>

#include <cstdio>

#include "bench/launcher.hpp"
#include "bench/plan.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/local_cluster.hpp"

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
  const bench::Figures figures = TRY(bench::run(trial, placement));
  fmt::print("  {:<17}{:<29}{}\n", act.heading, act.caption,
             headline(figures, trial.parameters.size));
  std::fflush(stdout);
  return {};
}

Result<> perform_on_private_cluster() {
  const auto cluster = TRY(PrivateCluster::start({.nodes = 2}));
  const auto cpus = TRY(bench::choose_cpus());
  const bench::Placement placement{.runtime_dir = cluster.runtime_dir(),
                                   .leader_node = cluster.nodes().front(),
                                   .follower_node = cluster.nodes().back(),
                                   .cpus = cpus};
  const AdapterInfo adapter = TRY(bench::inspect_path(placement, AdapterNo{0}));
  fmt::print("Porpoise {}: a program on node {} talks to one on node {}, on {}.\n", version(),
             number(placement.leader_node), number(placement.follower_node),
             cpus_text(placement.cpus));
  fmt::print("The fabric is {}: this host's memory, with no NTB card involved.\n\n",
             adapter.fabric);
  for (const Act& act : kActs) {
    TRY(perform(act, placement));
  }
  fmt::print("\n{}\n", bench::dma_text(adapter));
  return {};
}

Result<int> run_demo() {
  TRY(perform_on_private_cluster());
  fmt::print(
      "Messages are timed with the making and checking of every byte. All data arrived intact,\n"
      "and the cluster is removed again.\n"
      "Next: `porpoise local up` starts one that stays, and `porpoise bench` measures more.\n");
  return 0;
}

}  // namespace

void add_demo_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("demo", "Show what Porpoise does, on a private cluster");
  command.footer(
      "Starts two nodes, exchanges checked data between them in every way there is, and removes\n"
      "them. It takes a few seconds, and needs neither root nor hardware.");
  set_action(command, run_demo);
}

}  // namespace porpoise::cli
