// Where `porpoise bench` runs its two programs.
#pragma once

#include "bench/launcher.hpp"
#include "bench/plan.hpp"
#include "networkmgr/cli/local_cluster.hpp"

namespace porpoise::cli {

struct BenchWishes {
  bench::Request request;
  std::vector<std::string> nodes;
  std::optional<std::string> peer;
  std::vector<int> cpus;
  unsigned adapter = 0;
};

struct BenchSetting {
  std::optional<PrivateCluster> private_cluster;
  bench::Placement placement;
  AdapterInfo adapter;
};

/// Starts a private cluster if none runs.
Result<BenchSetting> prepare_bench(const BenchWishes& wishes);

}  // namespace porpoise::cli
