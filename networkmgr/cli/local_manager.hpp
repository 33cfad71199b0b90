// The network manager of a cluster on this host.
#pragma once

#include "networkmgr/cli/manager_access.hpp"
#include "networkmgr/cli/manager_process.hpp"

namespace porpoise::cli {

class LocalManager {
 public:
  /// Starts it unless it runs, and makes its directory for `cluster` unless it has one.
  static Result<LocalManager> start(const std::filesystem::path& runtime_dir,
                                    const networkmgr::NewCluster& cluster);

  /// Does nothing if the directory has no such manager.
  static Result<> stop(const std::filesystem::path& runtime_dir);

  /// Those of its configuration, which an admin may have changed.
  [[nodiscard]] const std::vector<NodeId>& nodes() const { return nodes_; }
  [[nodiscard]] std::filesystem::path folder_of(NodeId node) const;

  /// Waits until all nodes have joined, and returns the page's URL. Without this, a manager that
  /// start() has started ends with this object.
  Result<std::string> await_nodes();

 private:
  explicit LocalManager(std::filesystem::path runtime_dir) : runtime_dir_(std::move(runtime_dir)) {}

  std::filesystem::path runtime_dir_;
  std::unique_ptr<AdminClient> client_;
  std::optional<StartingManager> process_;
  std::vector<NodeId> nodes_;
};

}  // namespace porpoise::cli
