// The local protocol's messages for watching and steering a node. They need no Hello.
#pragma once

#include <vector>

#include "sisci/local/basics.hpp"

namespace porpoise::local {

struct AdapterStatus {
  std::string fabric{};
  std::string device{};  ///< The PCI addresses of its cards, joined by '+'.
  bool link_up = false;
  bool dma_engine = false;
  std::vector<std::string> problems{};  ///< Each with its cure.
  bool enabled = true;
  std::uint64_t seconds_unchanged = 0;  ///< How long link_up has had its value.
  std::uint64_t flaps = 0;              ///< How often a link has gone down.
  std::uint64_t bad_messages = 0;       ///< Between the drivers.

  // On eth.
  std::string interface {};
  std::vector<NamedCount> frames{};
  std::vector<NamedCount> drops{};
  std::vector<std::string> strangers{};  ///< Heard on the LAN, but not in the cluster.
  auto fields() {
    return std::tie(fabric, device, link_up, dma_engine, problems, enabled, seconds_unchanged,
                    flaps, bad_messages, interface, frames, drops, strangers);
  }
};

struct UserStatus {
  uid_t uid = 0;
  std::uint64_t memory = 0;
  std::uint64_t objects = 0;
  auto fields() { return std::tie(uid, memory, objects); }
};

struct RefusalCount {
  Errc code{};
  std::uint64_t count = 0;
  auto fields() { return std::tie(code, count); }
};

struct OtherHost {
  NodeId node{};
  std::string address{};  ///< HOST:PORT of its manager.
  auto fields() { return std::tie(node, address); }
};

/// In ascending order. An empty one is the end.
struct HostPage {
  std::vector<OtherHost> hosts{};
  auto fields() { return std::tie(hosts); }
};

struct ListHosts {
  using Reply = HostPage;
  NodeId after{};
  auto fields() { return std::tie(after); }
};

/// How a node stands with its network manager.
struct Management {
  std::string manager{};  ///< Its address. Empty if it is on this host, without TLS.
  std::string problem{};  ///< With its cure. Empty while the node attends it.
  std::int64_t certificate_expires = 0;
  auto fields() { return std::tie(manager, problem, certificate_expires); }
};

struct Status {
  NodeId node{};
  std::vector<NodeId> nodes{};
  std::vector<NodeId> elsewhere{};  ///< Those of `nodes` that are on other hosts.
  std::string release{};
  std::vector<AdapterStatus> adapters{};
  std::uint64_t programs = 0;
  std::uint64_t segments = 0;
  std::uint64_t memory = 0;
  std::uint64_t memory_limit = 0;
  std::uint64_t user_quota = 0;
  std::vector<UserStatus> users{};
  std::vector<RefusalCount> refusals{};
  std::optional<Management> management{};
  auto fields() {
    return std::tie(node, nodes, elsewhere, release, adapters, programs, segments, memory,
                    memory_limit, user_quota, users, refusals, management);
  }
};

struct GetStatus : Empty {
  using Reply = Status;
};

struct EntryStatus {
  Key key{};
  std::uint64_t size = 0;
  uid_t uid = 0;
  Permissions permissions{};
  AdapterMask exported = 0;
  std::uint32_t connections = 0;
  auto fields() { return std::tie(key, size, uid, permissions, exported, connections); }
};

/// One page of the directory, in key order. An empty one is the end.
struct EntryPage {
  std::vector<EntryStatus> entries{};
  auto fields() { return std::tie(entries); }
};

struct ListEntries {
  using Reply = EntryPage;
  std::optional<Key> after{};
  auto fields() { return std::tie(after); }
};

struct SetLink {
  using Reply = Done;
  AdapterNo adapter{};
  bool up = false;
  auto fields() { return std::tie(adapter, up); }
};

/// The manager also sends it, unasked, to its accelerator worker.
struct Stop : Empty {
  using Reply = Done;
};

}  // namespace porpoise::local
