#include "bench/tools/report.hpp"

#include <nlohmann/json.hpp>
#include <porpoise/dma.hpp>

namespace porpoise::bench::tools {
namespace {

void print_cells(const std::array<std::string, 6>& cells) {
  const std::string line = fmt::format("{:<11} {:>9} {:>12} {:>10} {:>11} {:>10}", cells[0],
                                       cells[1], cells[2], cells[3], cells[4], cells[5]);
  fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  std::fflush(stdout);
}

// That of a ping-pong's message, or of one transfer among many.
Nanoseconds time_of_one(const Figures& figures) {
  if (figures.latency) {
    return figures.latency->median;
  }
  return std::chrono::duration<double>(1 / figures.throughput.value().operations_per_second);
}

}  // namespace

void print_heading(const Tool& tool, NodeId here, const Partner& server) {
  fmt::print("{}: {}.\nNode {} to node {} on adapter {}, fabric {}{}.\n\n", tool.name, tool.about,
             number(here), number(server.channel.peer()), number(server.adapter.number),
             server.adapter.fabric, server.shares_cpu ? "; both on one CPU" : "");
}

void print_row(const Measurement& measurement, bool first) {
  const auto& [trial, figures] = measurement;
  if (first) {
    print_cells({"TEST", "SIZE", "LOOPS", "LATENCY", "BANDWIDTH", figures.latency ? "99%" : ""});
  }
  const Nanoseconds time = time_of_one(figures);
  const double bytes_per_second =
      static_cast<double>(trial.parameters.size) * (std::chrono::seconds(1) / time);
  // The fewest loops leave no trip to be timed singly.
  const bool has_tail = figures.latency && figures.latency->p99.count() > 0;
  print_cells(
      {std::string(trial.test->name), size_cell(trial), std::to_string(figures.operations),
       time_text(time),
       trial.test->sizes.empty() ? "" : bandwidth_text({.bytes_per_second = bytes_per_second}),
       has_tail ? time_text(figures.latency->p99) : ""});
}

void print_notes(const Measurement& last, const Partner& server) {
  fmt::print("\n{} All data arrived intact.\n",
             last.figures.latency ? "Latencies are medians, one way: half a round trip."
                                  : "A latency is the time of one transfer among many.");
  if (last.trial.test->uses_dma()) {
    fmt::print("{}\n", dma_text(server.adapter));
    if (server.adapter.dma_engine) {
      fmt::print("Up to {}, the CPU copied instead.\n", size_text(DmaOptions{}.inline_limit));
    }
  }
}

std::string json_report(const Tool& tool, NodeId here, const Partner& server,
                        const std::vector<Measurement>& measurements) {
  auto json = json_of(server.adapter);
  json["tool"] = tool.name;
  json["nodes"] = {number(here), number(server.channel.peer())};
  json["results"] = json_of(measurements);
  return json.dump(2) + "\n";
}

}  // namespace porpoise::bench::tools
