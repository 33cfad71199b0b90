// Turns what a user asked for into a list of runs, or a refusal.
#pragma once

#include <string>

#include "bench/catalog.hpp"
#include "bench/launcher.hpp"

namespace porpoise::bench {

struct Bounds {
  double least;
  double most;
};

/// What a user may ask for, and a leader of a server.
inline constexpr Bounds kSecondsBounds{0.001, 86'400};
inline constexpr Bounds kRateBounds{1, 10'000'000};
inline constexpr Bounds kDeadlineMicrosecondsBounds{0.001, 60'000'000};
inline constexpr Bounds kSegmentsBounds{1, 1'000'000};

struct Request {
  /// Empty for a short run of every kind but the limits and the C API's twins.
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

/// Refuses a kind whose sides must be forked from one process.
Result<> check_servable(std::string_view kind);

/// The trial that a leader asks a server for, if a user could have asked for it.
Result<Trial> admit(const std::string& kind, const std::string& test, const Parameters& parameters);

/// Launches the trial, with the placement's server if it has one, and names it in an error.
Result<Figures> run(const Trial& trial, const Placement& placement);

/// Such as "channel latency" or "connect map (10 segments)".
std::string title(const Trial& trial);

}  // namespace porpoise::bench
