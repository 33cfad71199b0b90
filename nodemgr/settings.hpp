// What a node manager is started with.
#pragma once

#include <filesystem>
#include <porpoise/types.hpp>
#include <vector>

namespace porpoise::nodemgr {

struct Limits {
  std::uint64_t node_memory = 0;
  std::uint64_t user_memory = 0;
  /// Each of a user's programs, entries and unfinished connections takes one of our descriptors.
  std::uint64_t user_objects = 0;
  /// Each block of memory takes an inotify watch.
  std::uint64_t user_blocks = 65536;
};

struct Settings {
  NodeId node{};
  std::vector<NodeId> nodes;  ///< Ascending, and including `node`.
  unsigned fabrics = 1;
  std::filesystem::path runtime_dir;
  Limits limits;
};

}  // namespace porpoise::nodemgr
