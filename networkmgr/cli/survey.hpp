// Asking the node managers of this host how they are.
#pragma once

#include <filesystem>

#include "sisci/local/messages.hpp"

namespace porpoise::cli {

struct NodeSurvey {
  NodeId id{};
  Result<local::Status> status;
  pid_t pid = 0;  ///< Zero if the manager is in a PID namespace that we cannot see into.
};

/// A node on another host, of which we know only whether a connection could be made.
struct DistantNode {
  NodeId id{};
  Result<> reachable;
  bool is_unlinked = false;  ///< No fabric is meant to join the two, as in a chain.
};

/// The others that the first of `here` counts in its cluster, as many as can be tried in seconds.
std::vector<DistantNode> survey_distant_nodes(const std::filesystem::path& dir,
                                              const std::vector<NodeSurvey>& here);

/// Every node of this host that has a socket in `dir`, or that one of those counts in its cluster.
Result<std::vector<NodeSurvey>> survey_nodes(const std::filesystem::path& dir);

struct ListedEntry {
  NodeId node{};
  local::EntryStatus status;
  std::vector<unsigned> exported;  ///< The numbers of the adapters.
};

/// Appends the node's directory to `entries`.
Result<> list_entries(const std::filesystem::path& dir, NodeId node,
                      std::vector<ListedEntry>& entries);

}  // namespace porpoise::cli
