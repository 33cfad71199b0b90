#include "nodemgr/eth/roll.hpp"

#include "sisci/fabric/eth/protocol/crc32c.hpp"

namespace porpoise::nodemgr::eth {
namespace {

constexpr int kBeatsOfPatience = 7;
constexpr Span kLeastPatience = std::chrono::milliseconds(350);
constexpr std::size_t kMostStrangers = 8;

}  // namespace

void Roll::enrol(const std::map<NodeId, Peer>& members, Span period, Time now) {
  short_patience_ = std::clamp(kBeatsOfPatience * period, kLeastPatience, kLongPatience);
  std::erase_if(peers_, [&](const auto& each) {
    const auto member = members.find(each.first);
    return member == members.end() || member->second.host != each.second.host ||
           member->second.port != each.second.port;
  });
  for (const auto& [node, member] : members) {
    const auto [peer, is_new] = peers_.try_emplace(node, member);
    peer->second.heard_at = is_new ? now : peer->second.heard_at;
    peer->second.is_watched = member.is_watched;
  }
}

bool Roll::hear(const Beacon& beacon, const Arrival& arrival, const Interface& own, Time now) {
  const auto found = peers_.find(beacon.node);
  // While a manager has its port, no other user of that host can send from it.
  if (found == peers_.end() ||
      (arrival.way == Encapsulation::udp && arrival.port != found->second.port)) {
    return false;
  }
  Peer& peer = found->second;
  note_state(peer, beacon, now);
  if (arrival.way == Encapsulation::raw) {
    peer.mac = arrival.mac;
    note_raw_path(beacon, arrival.mac, own);
  } else if (beacon.sent_to == IpAddress{} || (own.ip != IpAddress{} && beacon.sent_to != own.ip)) {
    return true;  // It has not come the way that data does.
  }
  const Time until = now + (peer.is_watched ? short_patience_ : kLongPatience);
  peer.is_owed = std::exchange(peer.heard_until[number(arrival.way)], until) <= now || peer.is_owed;
  peer.heard_at = now;
  peer.beat = beacon.beat;
  if (beacon.hears[number(arrival.way)] != 0) {
    standings_.vouch(beacon.node, arrival.way, until);
  }
  return true;
}

void Roll::note_state(Peer& peer, const Beacon& beacon, Time now) {
  const bool is_new_life = std::exchange(peer.life, beacon.life) != beacon.life;
  if (is_new_life || beacon.switches >= peer.switches) {
    peer.switches = beacon.switches;
    if ((standings_.disablings(beacon.node) ^ beacon.switches) % 2 != 0) {
      standings_.flip(beacon.node);
      has_news_ = true;
    }
  }
  if (std::exchange(peer.own_ip, beacon.own_ip) != beacon.own_ip || is_new_life) {
    peer.heard_until = {};
    peer.is_owed = true;
  }
  if (beacon.wants_every_beat != 0) {
    peer.wants_beats_until = now + kLongPatience;
  }
}

void Roll::note_raw_path(const Beacon& beacon, const MacAddress& mac, const Interface& own) {
  const std::uint64_t macs = fabric::eth::crc32c(0, bytes_of(std::array{mac, own.mac}));
  const std::uint64_t path =
      macs << 32 | std::uint64_t{beacon.interface} << 16 | (own.index & 0xFFFF);
  has_news_ = standings_.raw_path(beacon.node).exchange(path) != path || has_news_;
}

void Roll::note_stranger(const Beacon& beacon, const Arrival& arrival, Time now) {
  std::erase_if(strangers_, [&](const auto& each) { return each.second + kLongPatience < now; });
  const std::string name =
      fmt::format("node {} at {}", number(beacon.node),
                  arrival.way == Encapsulation::raw ? fabric::eth::text_of(arrival.mac)
                                                    : fabric::eth::text_of(arrival.ip));
  if (strangers_.size() < kMostStrangers || strangers_.contains(name)) {
    strangers_[name] = now;
  }
}

bool Roll::take_news(Time now) {
  for (auto& [node, peer] : peers_) {
    for (const Encapsulation way : {Encapsulation::raw, Encapsulation::udp}) {
      const bool is_vouched = standings_.vouches(node, way, now);
      has_news_ =
          std::exchange(peer.is_vouched[number(way)], is_vouched) != is_vouched || has_news_;
    }
  }
  return std::exchange(has_news_, false);
}

const Roll::Peer* Roll::find(NodeId node) const {
  const auto found = peers_.find(node);
  return found != peers_.end() ? &found->second : nullptr;
}

std::vector<std::string> Roll::strangers(Time now) const {
  std::vector<std::string> names;
  for (const auto& [name, heard_at] : strangers_) {
    if (now <= heard_at + kLongPatience) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace porpoise::nodemgr::eth
