// Where the two ends of a connection find each other, at one call each however large the cluster.
#pragma once

#include <deque>

#include "nodemgr/base/settings.hpp"
#include "nodemgr/broker/peer_messages.hpp"

namespace porpoise::sockets {

/// An offer that has found no partner ends after this long.
constexpr std::chrono::seconds kOfferLifetime{10};

/// The nodes on which the other end of `route` can be.
std::vector<NodeId> nodes_for(const Route& route, const nodemgr::Settings& settings);

/// The nodes whose boards both ends of `route` try, in the same order.
std::vector<NodeId> boards_for(const Route& route, const nodemgr::Settings& settings);

class Board {
 public:
  /// Notes the party, and returns those that may be its other end, the likeliest first.
  Candidates post(const Party& party);

 private:
  using Key = std::tuple<Role, Route, Place, NodeId>;

  void expire(os::Deadline now);

  std::map<Key, Party> parties_;
  std::deque<std::tuple<os::Deadline, Key, OfferId>> expiries_;
};

}  // namespace porpoise::sockets
