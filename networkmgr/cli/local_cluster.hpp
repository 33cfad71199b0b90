// Starting and stopping a cluster whose nodes all live on this host.
#pragma once

#include <filesystem>
#include <optional>
#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <string>
#include <vector>

#include "sisci/os/fd.hpp"

namespace porpoise::cli {

/// What is left out is taken from the nodes that run already, or else has its default.
struct ClusterShape {
  std::optional<unsigned> nodes{};    // 2
  std::optional<unsigned> fabrics{};  // 1
  std::optional<std::uint64_t> user_quota{};
  std::optional<bool> managed{};        // With a network manager.
  std::optional<std::string> fabric{};  // shm
  std::optional<bool> eth_fallback{};
  std::optional<std::string> encapsulation{};  // raw
};

struct StartedCluster {
  std::vector<NodeId> nodes{};
  std::string page{};  ///< Its URL, if it has one.
};

/// Starts the managers that are not running, and returns once all nodes are ready.
/// With a `lifeline`, which is for an unmanaged cluster, they stop when that descriptor hangs up.
Result<StartedCluster> start_cluster(const std::filesystem::path& runtime_dir,
                                     const ClusterShape& shape, int lifeline = -1);

/// Stops the node managers, removes their files, and returns how many were running.
Result<std::size_t> stop_cluster(const std::filesystem::path& runtime_dir);

/// A cluster in a temporary directory, which ends with this object or this process.
class PrivateCluster {
 public:
  static Result<PrivateCluster> start(ClusterShape shape = {});
  PrivateCluster(PrivateCluster&&) noexcept = default;
  PrivateCluster& operator=(PrivateCluster&&) = delete;
  ~PrivateCluster();

  [[nodiscard]] const std::filesystem::path& runtime_dir() const { return runtime_dir_; }
  [[nodiscard]] const std::vector<NodeId>& nodes() const { return nodes_; }

 private:
  PrivateCluster(std::filesystem::path runtime_dir, os::Fd lifeline);

  std::filesystem::path runtime_dir_;
  std::vector<NodeId> nodes_;
  os::Fd lifeline_;
};

}  // namespace porpoise::cli
