#include "networkmgr/cli/bench_views.hpp"

#include <porpoise/copy.hpp>

#include "control/table.hpp"
#include "networkmgr/cli/output.hpp"

namespace porpoise::cli {
namespace {

using bench::Measurement;

void print_latencies(const std::vector<Measurement>& measurements) {
  using bench::time_text;
  control::Table table{{"LATENCY", "SIZE", "MEDIAN", "99%", "99.9%", "99.99%", "MAX"}};
  bool any = false;
  for (const auto& [trial, figures] : measurements) {
    if (const auto& latency = figures.latency) {
      table.add({title(trial), size_cell(trial), time_text(latency->median),
                 time_text(latency->p99), time_text(latency->p99_9), time_text(latency->p99_99),
                 time_text(latency->max)});
      any = true;
    }
  }
  if (any) {
    fmt::print("\n");
    table.print();
    fmt::print("Ping-pongs are timed one way; streams and connections in whole.\n");
  }
}

void print_deadlines(const std::vector<Measurement>& measurements) {
  for (const auto& [trial, figures] : measurements) {
    if (figures.missed_deadlines) {
      fmt::print("Stream of {} every {}, timed there and back: {} of {} missed the {} deadline.\n",
                 size_cell(trial), bench::time_text(trial.parameters.period),
                 *figures.missed_deadlines, figures.operations,
                 bench::time_text(trial.parameters.deadline));
    }
  }
}

void print_throughputs(const std::vector<Measurement>& measurements) {
  control::Table table{{"THROUGHPUT", "SIZE", "BANDWIDTH", "RATE"}};
  bool any = false;
  for (const auto& [trial, figures] : measurements) {
    if (const auto& throughput = figures.throughput) {
      table.add(
          {title(trial), size_cell(trial), bandwidth_text(*throughput), rate_text(*throughput)});
      any = true;
    }
  }
  if (any) {
    fmt::print("\n");
    table.print();
  }
}

std::string copies_text(const bench::Placement& placement) {
  if (placement.server && placement.server->copy_method != copy_method()) {
    return fmt::format("{} copies here and {} there", copy_method(), placement.server->copy_method);
  }
  return fmt::format("{} copies", copy_method());
}

}  // namespace

void print_bench_json(const BenchSetting& setting, const std::vector<Measurement>& measurements) {
  const bench::Placement& placement = setting.placement;
  const auto& server = placement.server;
  Json json = bench::json_of(setting.adapter);
  json["private_cluster"] = setting.private_cluster.has_value();
  json["nodes"] = {number(placement.leader_node), number(placement.follower_node)};
  json["cpus"] = {placement.cpus.leader, server ? server->cpu : placement.cpus.follower};
  json["server"] = server.has_value();
  if (server) {
    json["server_copy_method"] = server->copy_method;
  }
  json["results"] = bench::json_of(measurements);
  print_json(json);
}

void print_bench_tables(const BenchSetting& setting, const std::vector<Measurement>& measurements) {
  const bench::Placement& placement = setting.placement;
  fmt::print("Node {} to node {} on adapter {}, fabric {}; {}; {}.\n",
             number(placement.leader_node), number(placement.follower_node),
             number(setting.adapter.number), setting.adapter.fabric, cpus_text(placement),
             copies_text(placement));
  print_latencies(measurements);
  print_deadlines(measurements);
  print_throughputs(measurements);
  if (std::ranges::any_of(measurements, [](const Measurement& measurement) {
        return measurement.trial.test->uses_dma();
      })) {
    fmt::print("{}\n", bench::dma_text(setting.adapter));
  }
}

}  // namespace porpoise::cli
