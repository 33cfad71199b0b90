// The local protocol's messages for a session.
#pragma once

#include "sisci/local/connection_end.hpp"

namespace porpoise::local {

// ---- Joining a node.

struct Welcome {
  NodeId node{};
  std::vector<NodeId> nodes{};
  std::vector<AdapterDescription> adapters{};
  auto fields() { return std::tie(node, nodes, adapters); }
};

struct Hello {
  using Reply = Welcome;
  bool returning = false;  ///< The program knew this manager's predecessor.
  auto fields() { return std::tie(returning); }
};

// ---- Directory entries.

/// A segment's bytes: all of `memory` but its first `lead`, which is less than a page.
struct Contents {
  os::Memory memory{};
  std::uint32_t lead = 0;

  [[nodiscard]] std::uint64_t size() const { return memory.size - lead; }
  auto fields() { return std::tie(memory, lead); }
};

struct Registered {
  std::uint64_t id = 0;
  auto fields() { return std::tie(id); }
};

struct Register {
  using Reply = Registered;
  EntryHandle handle{};
  Kind kind{};
  std::optional<std::uint64_t> id{};
  Permissions permissions{};
  AdapterMask exported = 0;
  Contents contents{};  ///< From Allocate, here or at a predecessor.
  bool shared = false;  ///< Others who held it at a predecessor may have returned first.
  auto fields() { return std::tie(handle, kind, id, permissions, exported, contents, shared); }
};

struct Allocated {
  os::Memory memory{};
  auto fields() { return std::tie(memory); }
};

/// Asks for memory, which no entry holds until Register or Update gives it one.
struct Allocate {
  using Reply = Allocated;
  std::uint64_t size = 0;
  auto fields() { return std::tie(size); }
};

/// The manager passes it on, unasked, to the other holders of a shared segment.
struct Update {
  using Reply = Done;
  EntryHandle handle{};
  AdapterMask offered = 0;
  AdapterMask withdrawn = 0;
  Contents contents{};

  [[nodiscard]] AdapterMask applied_to(AdapterMask exported) const {
    return (exported | offered) & ~withdrawn;
  }
  auto fields() { return std::tie(handle, offered, withdrawn, contents); }
};

/// For `porpoise segments`; connections themselves are no business of the manager's.
struct ReportUse {
  using Reply = Done;
  EntryHandle handle{};
  std::uint32_t connections = 0;
  auto fields() { return std::tie(handle, connections); }
};

struct Unregister {
  using Reply = Done;
  EntryHandle handle{};
  auto fields() { return std::tie(handle); }
};

// ---- Connections.

struct Connect {
  using Reply = ConnectionEnd;
  Far far{};
  Key key{};
  std::uint64_t own_inbox_size = 0;
  std::uint64_t far_size = 0;  ///< Of the far end's inbox, or of a group that is to be made.
  Permissions group_permissions{};
  os::Memory group_memory{};  ///< Only when rejoining a group whose home has restarted.
  std::string greeting{};     ///< For the far end's library.
  auto fields() {
    return std::tie(far, key, own_inbox_size, far_size, group_permissions, group_memory, greeting);
  }
};

struct Probe {
  using Reply = Done;
  Far far{};
  auto fields() { return std::tie(far); }
};

/// Asks for PeerNews and LinksChanged about a node.
struct Follow {
  using Reply = Done;
  NodeId node{};
  auto fields() { return std::tie(node); }
};

// ---- Segments with several holders.

struct Share {
  using Reply = Done;
  EntryHandle handle{};
  auto fields() { return std::tie(handle); }
};

struct Joined {
  Permissions permissions{};
  Contents contents{};
  auto fields() { return std::tie(permissions, contents); }
};

/// An Update, and an Incoming for each connection, come ahead of the reply.
struct Join {
  using Reply = Joined;
  EntryHandle handle{};
  std::uint64_t id = 0;
  auto fields() { return std::tie(handle, id); }
};

/// Hands the manager a connection that it may not know, for the other holders, now and later.
struct KeepEnd {
  using Reply = Done;
  EntryHandle handle{};
  ConnectionEnd end{};
  auto fields() { return std::tie(handle, end); }
};

struct DropEnd {
  using Reply = Done;
  EntryHandle handle{};
  std::uint64_t shared_as = 0;
  auto fields() { return std::tie(handle, shared_as); }
};

// ---- Sent unasked by the manager.

struct Incoming {
  EntryHandle handle{};
  ConnectionEnd end{};
  std::string greeting{};
  uid_t uid = UINT32_MAX;  ///< The caller's, unless the entry is a shared segment.
  gid_t gid = UINT32_MAX;
  auto fields() { return std::tie(handle, end, greeting, uid, gid); }
};

struct LinksChanged : Empty {};

struct PeerNews {
  NodeId node{};
  bool manager_running = false;
  auto fields() { return std::tie(node, manager_running); }
};

/// The cluster's nodes have changed.
struct Members {
  std::vector<NodeId> nodes{};
  auto fields() { return std::tie(nodes); }
};

/// Asks for a ReportTraffic. It is sent only while an admin looks, so idle programs sleep on.
struct TrafficWanted : Empty {};

/// What a program has moved through each adapter since it last said. It also says when a
/// connection ends.
struct ReportTraffic {
  using Reply = Done;
  std::vector<std::uint64_t> bytes{};
  bool was_asked = false;
  auto fields() { return std::tie(bytes, was_asked); }
};

}  // namespace porpoise::local
