#include "nodemgr/broker/board.hpp"

#include <algorithm>

#include "sisci/local/codec.hpp"

namespace porpoise::sockets {
namespace {

constexpr std::size_t kBoardsTried = 3;
constexpr std::size_t kMostCandidates = 16;
constexpr std::size_t kMostPosted = 100'000;

/// FNV-1a, since it must be the same in every build.
std::uint64_t hash_of(const Route& route) {
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const char byte : local::pack(std::min(route, route.reversed())).bytes) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100'0000'01B3;
  }
  return hash >> 32;
}

}  // namespace

std::vector<NodeId> nodes_for(const Route& route, const nodemgr::Settings& settings) {
  std::vector<NodeId> nodes = settings.nodes;
  if (route.stays_in_namespace()) {
    std::erase_if(nodes, [&](NodeId node) { return settings.network.peers.contains(node); });
  }
  return nodes;
}

std::vector<NodeId> boards_for(const Route& route, const nodemgr::Settings& settings) {
  std::vector<NodeId> nodes = nodes_for(route, settings);
  const auto first = nodes.begin() + static_cast<long>(hash_of(route) % nodes.size());
  std::rotate(nodes.begin(), first, nodes.end());
  nodes.resize(std::min(nodes.size(), kBoardsTried));
  return nodes;
}

Candidates Board::post(const Party& party) {
  const os::Deadline now = os::Clock::now();
  expire(now);
  Candidates found;
  const Route wanted = party.route.reversed();
  const Role role = opposite(party.role);
  const auto add_from = [&](const Place& first, bool only_there) {
    for (auto other = parties_.lower_bound({role, wanted, first, NodeId{}});
         other != parties_.end() && other->second.role == role && other->second.route == wanted &&
         (!only_there || other->second.place == first) && found.parties.size() < kMostCandidates;
         ++other) {
      found.parties.push_back(other->second);
    }
  };
  add_from(party.place, true);
  if (found.parties.empty() && !party.route.stays_in_namespace()) {
    add_from({}, false);
  }
  const Key key{party.role, party.route, party.place, party.node};
  parties_[key] = party;
  expiries_.emplace_back(now + kOfferLifetime, key, party.offer);
  return found;
}

void Board::expire(os::Deadline now) {
  for (; !expiries_.empty(); expiries_.pop_front()) {
    const auto& [due, key, offer] = expiries_.front();
    if (due > now && expiries_.size() < kMostPosted) {
      return;
    }
    if (const auto posted = parties_.find(key);
        posted != parties_.end() && posted->second.offer == offer) {
      parties_.erase(posted);
    }
  }
}

}  // namespace porpoise::sockets
