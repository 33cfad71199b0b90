#include "networkmgr/config/plan.hpp"

#include <algorithm>

#include "sisci/os/failure.hpp"

namespace porpoise::networkmgr {
namespace {

// The most that one NTB card joins. Such a mesh may be made of cables, so each pair is watched.
constexpr std::size_t kLargestWhollyWatchedMesh = 9;
// A larger one is a switch, where a few witnesses of each port are enough.
constexpr std::size_t kWatchedOnEachSide = 2;

}  // namespace

Plan::Plan(Config config) : config_(std::move(config)) {
  for (const NodeConfig& node : config_.nodes) {
    places_.emplace(node.id.value(), places_.size());
  }
  for (const auto& [node, place] : places_) {
    nodes_.push_back(node);
  }
  for (const FabricConfig& fabric : config_.fabrics) {
    neighbours_.push_back(lay_out(fabric));
  }
}

Plan::Neighbours Plan::lay_out(const FabricConfig& fabric) const {
  Neighbours neighbours;
  std::map<std::string, NodeId> by_host;
  for (const NodeConfig& node : config_.nodes) {
    neighbours[*node.id];
    by_host[node.host] = *node.id;
  }
  const auto join = [&](NodeId one, NodeId other) {
    if (one != other && std::count(neighbours[one].begin(), neighbours[one].end(), other) == 0) {
      neighbours[one].push_back(other);
      neighbours[other].push_back(one);
    }
  };
  const std::size_t count = nodes_.size();
  const std::size_t reach = fabric.topology == Topology::cables  ? 0
                            : fabric.topology != Topology::mesh  ? 1
                            : count <= kLargestWhollyWatchedMesh ? count
                                                                 : kWatchedOnEachSide;
  for (std::size_t place = 0; place < count; ++place) {
    for (std::size_t next = place + 1; next <= place + reach; ++next) {
      if (next < count || fabric.topology != Topology::chain) {
        join(*config_.nodes[place].id, *config_.nodes[next % count].id);
      }
    }
  }
  for (const auto& [one, other] : fabric.cables) {
    join(by_host.at(one), by_host.at(other));
  }
  for (auto& [node, list] : neighbours) {
    std::sort(list.begin(), list.end());
  }
  return neighbours;
}

const NodeConfig* Plan::find(NodeId node) const {
  const auto place = places_.find(node);
  return place != places_.end() ? &config_.nodes[place->second] : nullptr;
}

std::string Plan::describe(NodeId node) const {
  const NodeConfig* const found = find(node);
  return found != nullptr && !config_.is_local()
             ? fmt::format("node {} ({})", number(node), found->host)
             : fmt::format("node {}", number(node));
}

bool Plan::joins(std::size_t fabric, NodeId one, NodeId other) const {
  const std::vector<NodeId>& list = neighbours(fabric, one);
  return is_mesh(fabric) || std::binary_search(list.begin(), list.end(), other);
}

}  // namespace porpoise::networkmgr
