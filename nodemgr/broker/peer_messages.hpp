// What brokers say to each other, inside the node managers' Sockets call.
// The order of fields and of Question's alternatives is the wire format. Add only at the end.
#pragma once

#include <variant>

#include "nodemgr/broker/client.hpp"
#include "nodemgr/broker/held_socket.hpp"

namespace porpoise::sockets {

/// One end of a connection or flow that is on offer.
struct Party {
  NodeId node{};
  OfferId offer{};
  Route route{};
  Place place{};
  uid_t user = 0;
  bool is_vouched_for = false;
  std::uint16_t probe_port = 0;
  Role role{};
  auto fields() {
    return std::tie(node, offer, route, place, user, is_vouched_for, probe_port, role);
  }
};

struct Candidates {
  std::vector<Party> parties{};
  auto fields() { return std::tie(parties); }
};

/// To the node at which both ends of that route meet. Whoever comes second goes on.
struct Announce {
  using Answer = Candidates;
  Party party{};
  auto fields() { return std::tie(party); }
};

struct Verdict {
  Reason refusal{};
  bool is_busy = false;
  auto fields() { return std::tie(refusal, is_busy); }
};

/// Asks whether the two are ends of one connection, before any memory is spent on them.
struct Check {
  using Answer = Verdict;
  Party caller{};
  OfferId callee{};
  bool has_link = false;
  auto fields() { return std::tie(caller, callee, has_link); }
};

/// One end's part of a lease.
struct Terms {
  std::string fabric{};  ///< From one adapter to the other.
  std::uint32_t window = 0;
  std::uint64_t bell_name = 0;
  auto fields() { return std::tie(fabric, window, bell_name); }
};

struct Paired {
  Verdict verdict{};
  Terms terms{};
  auto fields() { return std::tie(verdict, terms); }
};

struct Pair {
  using Answer = Paired;
  Check check{};
  AdapterNo adapter{};
  Terms terms{};
  auto fields() { return std::tie(check, adapter, terms); }
};

struct Left {
  std::optional<std::uint64_t> consumed{};
  auto fields() { return std::tie(consumed); }
};

/// Ends a lease whose link cannot be relied on to say so.
struct Leave {
  using Answer = Left;
  OfferId callee{};
  Reason reason{};
  std::optional<std::uint64_t> consumed{};
  auto fields() { return std::tie(callee, reason, consumed); }
};

/// From an eager sender, whose receiver has not heard of it yet.
struct Knock {
  using Answer = Verdict;
  Party party{};
  auto fields() { return std::tie(party); }
};

using Question = std::variant<Announce, Check, Pair, Leave, Knock>;

}  // namespace porpoise::sockets
