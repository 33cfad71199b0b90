// Starting and stopping node managers on this host.
#pragma once

#include <filesystem>
#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <vector>

namespace porpoise::cli {

/// Whether a manager holds the node, even one that is stopped.
Result<bool> manager_runs(const std::filesystem::path& dir, NodeId node);

/// A child that is killed with this object, unless it is kept.
class StartingManager {
 public:
  /// With a `lifeline`, it stops when that descriptor hangs up.
  static Result<StartingManager> spawn(const std::filesystem::path& dir, NodeId node,
                                       std::vector<std::string> arguments, int lifeline);
  StartingManager(StartingManager&& other) noexcept
      : dir_(std::move(other.dir_)), node_(other.node_), pid_(std::exchange(other.pid_, 0)) {}
  StartingManager& operator=(StartingManager&&) = delete;
  ~StartingManager();

  Result<> wait_until_ready();
  void keep() { pid_ = 0; }

 private:
  StartingManager(std::filesystem::path dir, NodeId node, pid_t pid)
      : dir_(std::move(dir)), node_(node), pid_(pid) {}

  std::filesystem::path dir_;
  NodeId node_;
  pid_t pid_;
};

/// Asks each to stop, kills those that will not, and returns when all are gone.
Result<> stop_managers(const std::filesystem::path& dir, std::span<const NodeId> nodes);

}  // namespace porpoise::cli
