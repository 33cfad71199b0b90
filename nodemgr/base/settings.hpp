// What a node manager is started with.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "nodemgr/base/fabric_kind.hpp"
#include "sisci/local/messages.hpp"

namespace porpoise::nodemgr {

constexpr std::uint16_t kPeerPort = 3444;

struct Limits {
  std::uint64_t node_memory = 0;
  std::uint64_t user_memory = 0;
  /// Each of a user's programs, entries and unfinished connections takes one of our descriptors.
  std::uint64_t user_objects = 0;
  /// Of all users. The rest is for the admin, and the manager's own work.
  std::uint64_t node_objects = UINT64_MAX;
  /// Each block of memory takes an inotify watch.
  std::uint64_t user_blocks = 65536;
};

/// How to reach the managers on other hosts. Those on this host meet in the runtime directory.
struct Network {
  std::map<NodeId, std::string> peers;  ///< HOST:PORT
  std::map<NodeId, std::string> keys;   ///< The id of the one key that may speak for a peer.
  std::string listen;                   ///< HOST:PORT. Empty if nobody comes by TLS.
  std::filesystem::path certificates;
};

/// Whom one adapter is meant to reach.
struct Cabling {
  bool is_mesh = true;               ///< All nodes. Otherwise only its neighbours.
  std::vector<NodeId> neighbours{};  ///< Those whose heartbeats it watches.
};

struct Settings {
  NodeId node{};
  std::vector<NodeId> nodes;  ///< Ascending, and including `node`.
  FabricKind fabric = FabricKind::shm;
  /// How many map memory. Zero for one on shm, and on ntb for one with each card.
  unsigned fabrics = 0;
  std::vector<Ethernet> ethernets;  ///< Their adapters come after those.
  /// For the first of them, in place of what the network manager says.
  std::vector<std::string> interfaces;
  /// For ntb: the PCI addresses of each adapter's cards. None for equal shares of all.
  std::vector<std::vector<std::string>> devices;
  std::vector<Cabling> cabling;  ///< By adapter. None without a network manager.
  std::chrono::milliseconds heartbeat{};
  Network network;
  std::filesystem::path runtime_dir;
  std::optional<std::uint64_t> memory_limit;
  std::optional<std::uint64_t> user_quota;
  local::SetSockets sockets;
  local::IpSettings ip;
  local::PoolPlan pool;
  Limits limits;  ///< Node::start() fills in those on memory.
};

}  // namespace porpoise::nodemgr
