// Turns what a user asked for into a list of runs, or a refusal.
#pragma once

#include <string>

#include "bench/catalog.hpp"
#include "bench/launcher.hpp"

namespace porpoise::bench {

struct Request {
  /// Empty for a short run of every kind but the limits.
  std::string kind{};
  /// Empty for every test of the kind.
  std::string test{};
  /// Sizes and ranges that double, such as "8:1M" or "8,64,4K:64K". Empty for each test's own.
  std::string sizes{};
  /// Empty for the usual counts.
  std::vector<std::size_t> segment_counts{};
  Parameters parameters{};
};

struct Trial {
  const Test* test = nullptr;
  Parameters parameters{};
  Workload workload{};
};

Result<std::vector<Trial>> plan(const Request& request);

/// Launches the trial, and names it in an error.
Result<Figures> run(const Trial& trial, const Placement& placement);

/// Such as "channel latency" or "connect map (10 segments)".
std::string title(const Trial& trial);

}  // namespace porpoise::bench
