// A cluster of real node managers for one test, driven through the `porpoise` command.
#pragma once

#include <porpoise/session.hpp>
#include <set>

#include "tests/rig/files.hpp"
#include "tests/rig/peer.hpp"
#include "tests/rig/process.hpp"

namespace porpoise::test {

/// The first three nodes of a cluster. The test's own process belongs on the first.
inline constexpr NodeId kNear{4};
inline constexpr NodeId kFar{8};
inline constexpr NodeId kThird{12};

/// "shm", unless PORPOISE_TEST_FABRIC says "eth_udp" or "eth_raw".
const char* local_fabric();

struct ClusterOptions {
  unsigned nodes = 2;  ///< Zero starts none, and leaves that to the test.
  unsigned fabrics = 1;
  /// "ntb" borrows the cluster of hosts.hpp, which has the shape that it has.
  std::string fabric = local_fabric();
  std::string user_quota{};       ///< Such as "4M". Empty for the default.
  std::string directory = "run";  ///< The runtime directory, below a temporary one.
  bool managed = false;           ///< With a network manager.
};

/// One node's part of `porpoise status --json`.
struct NodeStatus {
  pid_t pid = 0;
  std::uint64_t programs = 0;
  std::uint64_t segments = 0;
  std::uint64_t memory_bytes = 0;
};

/// Lives in a private runtime directory, and is taken down even if the test crashes.
/// The managers' logs are shown if the test fails.
/// A borrowed cluster is instead put back as it was, and must then have all its memory again.
class Cluster {
 public:
  explicit Cluster(ClusterOptions options = {});
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  [[nodiscard]] const std::filesystem::path& runtime_dir() const { return runtime_dir_; }
  /// What a program needs to find this cluster.
  [[nodiscard]] Environment environment() const;

  /// Its first three nodes, or fewer.
  [[nodiscard]] std::vector<NodeId> first_nodes() const;
  /// kThird, or kFar if there are only two nodes.
  [[nodiscard]] NodeId last_node() const { return first_nodes().back(); }

  /// Runs `porpoise ARGUMENTS...` on this cluster, on the host of `node`.
  [[nodiscard]] Outcome porpoise(const Arguments& arguments, NodeId node = kNear) const;

  /// A session in this process.
  [[nodiscard]] Session open(NodeId node, SessionOptions options = {}) const;
  /// A session in a new process.
  [[nodiscard]] Remote<Session> start(NodeId node, SessionOptions options = {},
                                      const PeerOptions& process = {}) const;

  /// Starts the node managers that do not run.
  void up() const;
  void link_down(NodeId node, AdapterNo adapter = {}) const;
  void link_up(NodeId node, AdapterNo adapter = {}) const;
  void kill_manager(NodeId node) const;

  /// Throws unless the node's manager runs.
  [[nodiscard]] NodeStatus status(NodeId node) const;

 private:
  [[nodiscard]] bool is_borrowed() const { return options_.fabric == "ntb"; }
  [[nodiscard]] std::optional<NodeStatus> status_if_running(NodeId node) const;
  void require(const Arguments& arguments, NodeId node = kNear) const;
  void set_link(const char* state, NodeId node, AdapterNo adapter) const;
  [[nodiscard]] SessionOptions on(NodeId node, SessionOptions options) const;
  void take_down() const;
  void restart_borrowed_managers() const;
  void give_back() const;

  ClusterOptions options_;
  TempDir home_;
  std::filesystem::path runtime_dir_;
  os::Fd lifeline_;
  mutable std::set<std::pair<NodeId, AdapterNo>> disabled_;
  mutable std::set<NodeId> killed_;
};

/// An id or other enumerator in decimal, as commands take it and messages give it.
template <class Id>
std::string text(Id id) {
  return std::to_string(static_cast<std::uint64_t>(id));
}

}  // namespace porpoise::test
