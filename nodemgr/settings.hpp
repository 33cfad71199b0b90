// What a node manager is started with.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sisci/local/messages.hpp"

namespace porpoise::nodemgr {

struct Limits {
  std::uint64_t node_memory = 0;
  std::uint64_t user_memory = 0;
  /// Each of a user's programs, entries and unfinished connections takes one of our descriptors.
  std::uint64_t user_objects = 0;
  /// Each block of memory takes an inotify watch.
  std::uint64_t user_blocks = 65536;
};

/// How to reach the managers on other hosts. Those on this host meet in the runtime directory.
struct Network {
  std::map<NodeId, std::string> peers;  ///< HOST:PORT
  std::string listen;                   ///< The same. Used only if there are peers.
  std::filesystem::path certificates;
};

enum class FabricKind : std::uint8_t { shm, ntb };

struct Settings {
  NodeId node{};
  std::vector<NodeId> nodes;  ///< Ascending, and including `node`.
  FabricKind fabric = FabricKind::shm;
  unsigned fabrics = 1;              ///< For shm.
  std::vector<std::string> devices;  ///< For ntb: each adapter's PCI address. None for all.
  Network network;
  std::filesystem::path runtime_dir;
  std::optional<std::uint64_t> memory_limit;
  std::optional<std::uint64_t> user_quota;
  local::SetSockets sockets;
  Limits limits;  ///< Node::start() fills in those on memory.
};

}  // namespace porpoise::nodemgr
