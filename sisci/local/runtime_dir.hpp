// The directory that holds a cluster's local sockets.
#pragma once

#include <filesystem>
#include <vector>

#include "sisci/os/unix_socket.hpp"

namespace porpoise::local {

constexpr const char* kRuntimeDirVariable = "PORPOISE_RUNTIME_DIR";
constexpr const char* kNodeVariable = "PORPOISE_NODE";

/// The subdirectory in which the node managers meet each other.
constexpr const char* kPeersDir = "peers";
/// Within that, the directory of a local cluster's network manager.
constexpr const char* kLocalManagerDir = "manager";
/// Where `porpoise local up` notes what it started.
constexpr const char* kShapeFile = "local-cluster";

/// How long a node manager may take over a request.
constexpr std::chrono::seconds kRequestTimeout{5};

/// Where this user's own cluster goes: PORPOISE_RUNTIME_DIR, or else a place of the user's.
std::filesystem::path own_runtime_dir();

/// Where programs look: own_runtime_dir(), unless only the system's has a cluster.
std::filesystem::path find_runtime_dir();

/// Creates `dir` if need be, and refuses one that another user controls.
Result<> claim_runtime_dir(const std::filesystem::path& dir);

/// The same for its subdirectory kPeersDir, which it returns.
Result<std::filesystem::path> claim_peers_dir(const std::filesystem::path& runtime_dir);

/// The right to manage `node`, for as long as the descriptor is open. `id_in_use` if it is taken.
Result<os::Fd> claim_node(const std::filesystem::path& dir, NodeId node);

/// Removes what a cluster has put in `dir`, and nothing else.
void remove_cluster_files(const std::filesystem::path& dir);

/// Such as "node-4.sock".
std::string node_file(NodeId node, std::string_view extension);

/// The nodes that have a socket in `dir`, in ascending order. Fails if there are none.
Result<std::vector<NodeId>> list_nodes(const std::filesystem::path& dir);

/// `wanted`, or else PORPOISE_NODE, or else the lowest node in `dir`.
Result<NodeId> choose_node(const std::filesystem::path& dir, std::optional<NodeId> wanted);

/// It waits only while others crowd the manager's socket.
Result<os::Fd> connect_to_manager(const std::filesystem::path& dir, NodeId node,
                                  std::chrono::milliseconds patience = kRequestTimeout);

/// The errors for a manager that has gone, and for one that does not answer.
Error manager_gone(NodeId node);
Error manager_silent(NodeId node);

}  // namespace porpoise::local
