// What a node manager gives a program for its fabrics' code.
#pragma once

#include "sisci/local/basics.hpp"
#include "sisci/os/region.hpp"
#include "sisci/os/unix_socket.hpp"

namespace porpoise::local {

struct AdapterDescription {
  std::string fabric{};
  os::Packet details{};  ///< For that fabric's code in the library.
  auto fields() { return std::tie(fabric, details); }
};

/// Where a connection leads, and by which fabric.
struct Far {
  NodeId node{};
  AdapterNo adapter{};
  auto fields() { return std::tie(node, adapter); }
};

/// The error for a link that an admin has disabled.
Error link_disabled(Far link);

/// The error for two nodes that a fabric does not join.
Error no_direct_link(Far link, NodeId peer);

/// One end of a new connection.
struct ConnectionEnd {
  Far far{};
  os::Packet ticket{};  ///< For the adapter's fabric code in the library.
  /// What the other end reaches here, if it is a two-way connection or the fabric cannot map.
  os::Memory inbox{};
  std::uint32_t far_lead = 0;  ///< As in Contents.
  /// Not zero if all holders of a segment have this end. It then reaches no memory.
  std::uint64_t shared_as = 0;
  auto fields() { return std::tie(far, ticket, inbox, far_lead, shared_as); }
};

/// A value for `shared_as` that no other end has.
std::uint64_t new_name();

}  // namespace porpoise::local
