// What has been lent and installed, as this node's manager last said.
#pragma once

#include <porpoise/session.hpp>

#include "accel/format/messages.hpp"
#include "sisci/local/blocking_client.hpp"

namespace porpoise::accel::detail {

/// For one thread at a time.
class Catalog {
 public:
  /// `where` gets the node and the directory that were chosen.
  static Result<Catalog> open(SessionOptions& where);

  /// It waits for the manager only if that has said that the plan has changed.
  const local::PoolPlan& plan();

  struct Entry {
    Probe probe;
    std::string version;
  };

  /// With no `version`, of the highest.
  Result<Entry> look_up(const std::string& accelerator, const std::string& version);

 private:
  Catalog(std::filesystem::path runtime_dir, NodeId node)
      : runtime_dir_(std::move(runtime_dir)), node_(node) {}

  Result<> refresh();

  std::filesystem::path runtime_dir_;
  NodeId node_;
  std::optional<local::BlockingClient> manager_;
  os::Deadline redial_at_{};
  local::PoolPlan plan_;
};

}  // namespace porpoise::accel::detail
