// Runs the sides of a workload that are on this host, each in a forked and pinned process.
#pragma once

#include "bench/cpus.hpp"
#include "bench/sci/library.hpp"
#include "bench/side.hpp"

namespace porpoise::bench {

/// What a server says of itself.
struct ServerInfo {
  int cpu = 0;
  std::string copy_method{};

  auto fields() { return std::tie(cpu, copy_method); }
};

struct Placement {
  /// Empty for the cluster that Session::open finds by itself.
  std::string runtime_dir{};
  NodeId leader_node{};
  NodeId follower_node{};
  /// Both are this host's. With a server, the second serves only the leader's library threads.
  Cpus cpus{};
  /// If not, each side stays on the CPUs that it has, and `cpus` means nothing.
  bool pinned = true;
  /// If not, the follower's CPU is busy with receiving even while the follower sleeps.
  bool can_map = true;
  /// Set if a server on the follower's node plays the follower.
  std::optional<ServerInfo> server{};

  [[nodiscard]] bool shares_cpu() const { return pinned && !server && cpus.shared(); }
};

/// Such as "CPUs 0 and 1", or "CPU 0 here and the server's CPU 0".
std::string cpus_text(const Placement& placement);

/// The adapter that the leader would use, once it is known to reach the follower's node.
Result<AdapterInfo> inspect_path(const Placement& placement, AdapterNo adapter);

/// Runs both sides here. Returns the leader's figures, or the failure that came first, and leaves
/// no process behind. The caller should have no other thread.
Result<Figures> launch(const Workload& workload, Parameters parameters, const Placement& placement);

// The steps of launch(), for those who run one side only.

/// The ports of runs lie above those that people choose, and below the automatic ones.
inline constexpr std::uint32_t kFirstRunPort = 1U << 30;
inline constexpr std::uint32_t kLastRunPort = (1U << 31) - 1;

/// Fills in the port, the seed and shared_cpu.
Parameters for_new_run(Parameters parameters, const Placement& placement);

struct Sessions {
  std::optional<sci::Library> c_api;  ///< If the workload uses it.
  Session session;
};

/// Pins the calling thread, and opens the sessions that `role` needs.
Result<Sessions> open_sessions(const Workload& workload, const Placement& placement, Role role);

/// Runs one side in the calling process.
Result<Figures> run_side(const Workload& workload, const Parameters& parameters,
                         const Placement& placement, Role role, const Side::Lookout& lookout = {});

/// A side that fails takes away what it offered, so the other fails too, with such an error, and
/// may be the first to tell.
bool may_be_a_consequence(const Error& error);

}  // namespace porpoise::bench
