// A tool's command line.
#pragma once

#include "bench/plan.hpp"
#include "bench/tools/tool.hpp"

namespace porpoise::bench::tools {

struct Options {
  bool help = false;
  /// The client leads.
  Role role{};
  NodeId partner{};
  std::optional<int> cpu{};
  std::chrono::seconds patience{30};
  std::string json_file{};
  /// What the client will run. A server checks the same options, and then obeys its client.
  std::vector<Trial> trials{};
  AdapterNo adapter{};
};

Result<Options> parse_options(const Tool& tool, std::span<const std::string_view> words);

std::string usage(const Tool& tool);

}  // namespace porpoise::bench::tools
