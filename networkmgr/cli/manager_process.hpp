// Starting and stopping node managers on this host.
#pragma once

#include <filesystem>
#include <functional>
#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <vector>

namespace porpoise::cli {

/// Whether a manager holds the node, even one that is stopped.
Result<bool> manager_runs(const std::filesystem::path& dir, NodeId node);

/// The same, but it waits for one that has been killed and still holds the node.
Result<bool> manager_lives(const std::filesystem::path& dir, NodeId node);

/// A child that is killed with this object, unless it is kept.
class StartingManager {
 public:
  /// `name` is for messages.
  static Result<StartingManager> spawn(std::string name, std::vector<std::string> words,
                                       std::filesystem::path log, int input = -1);
  StartingManager(StartingManager&& other) noexcept
      : name_(std::move(other.name_)),
        log_(std::move(other.log_)),
        pid_(std::exchange(other.pid_, 0)) {}
  StartingManager& operator=(StartingManager&&) = delete;
  ~StartingManager();

  Result<> wait_until(const std::function<bool()>& is_ready);
  void keep() { pid_ = 0; }

 private:
  StartingManager(std::string name, std::filesystem::path log, pid_t pid)
      : name_(std::move(name)), log_(std::move(log)), pid_(pid) {}

  std::string name_;
  std::filesystem::path log_;
  pid_t pid_;
};

/// With a `lifeline`, it stops when that descriptor hangs up.
Result<StartingManager> spawn_node_manager(const std::filesystem::path& dir, NodeId node,
                                           std::vector<std::string> arguments, int lifeline);
bool node_manager_answers(const std::filesystem::path& dir, NodeId node);

/// Asks each to stop, kills those that will not, and returns when all are gone.
Result<> stop_managers(const std::filesystem::path& dir, std::span<const NodeId> nodes);

}  // namespace porpoise::cli
