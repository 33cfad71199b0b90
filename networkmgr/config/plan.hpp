// Who is meant to reach whom, and who watches whose heartbeat.
#pragma once

#include "networkmgr/config/config.hpp"

namespace porpoise::networkmgr {

class Plan {
 public:
  Plan() = default;
  /// Every node of `config` has an id.
  explicit Plan(Config config);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] std::size_t fabrics() const { return config_.fabrics.size(); }
  /// In ascending order.
  [[nodiscard]] const std::vector<NodeId>& nodes() const { return nodes_; }

  /// Null for a node that is not in the cluster.
  [[nodiscard]] const NodeConfig* find(NodeId node) const;

  /// Such as "node 8 (b)".
  [[nodiscard]] std::string describe(NodeId node) const;

  [[nodiscard]] bool is_mesh(std::size_t fabric) const {
    return config_.fabrics[fabric].topology == Topology::mesh;
  }
  [[nodiscard]] bool joins(std::size_t fabric, NodeId one, NodeId other) const;

  /// In ascending order. Each of them has `node` among its own.
  [[nodiscard]] const std::vector<NodeId>& neighbours(std::size_t fabric, NodeId node) const {
    return neighbours_[fabric].at(node);
  }

 private:
  using Neighbours = std::map<NodeId, std::vector<NodeId>>;

  [[nodiscard]] Neighbours lay_out(const FabricConfig& fabric) const;

  Config config_;
  std::vector<NodeId> nodes_;
  std::map<NodeId, std::size_t> places_;  // In config_.nodes.
  std::vector<Neighbours> neighbours_;
};

}  // namespace porpoise::networkmgr
