// Who has been heard on an eth fabric, and who is owed a beacon. No I/O, and no clock.
#pragma once

#include <map>
#include <set>

#include "nodemgr/eth/interface.hpp"
#include "sisci/fabric/eth/wire.hpp"
#include "sisci/local/messages.hpp"

namespace porpoise::nodemgr::eth {

using fabric::eth::Encapsulation;
using fabric::eth::Span;
using fabric::eth::Time;

/// The body of a beacon frame, whose key is the cluster's tag.
struct Beacon {
  std::uint64_t life = 0;      ///< Random, and new with each manager.
  std::uint64_t switches = 0;  ///< How often its link was disabled or enabled. Odd while disabled.
  std::uint64_t beat = 0;      ///< The word of its heart.
  IpAddress own_ip{};          ///< Where it wants UDP, if not at its manager's address.
  IpAddress sent_to{};         ///< For UDP to one node.
  NodeId node{};
  AdapterNo adapter{};
  std::uint8_t wants_every_beat = 0;
  std::array<std::uint8_t, 2> hears{};  ///< Whether the addressee's arrive, by encapsulation.
  std::uint16_t interface = 0;          ///< The low bits of its index.
};
static_assert(sizeof(Beacon) == 64 && std::has_unique_object_representations_v<Beacon>);

class Roll {
 public:
  /// Beacons go at least this often, and one is overdue after four times as long.
  static constexpr Span kSlowPeriod = std::chrono::seconds(1);
  static constexpr Span kLongPatience = 4 * kSlowPeriod;

  struct Peer {
    std::string host{};
    std::uint16_t port = 0;
    bool is_watched = false;  ///< It is asked for a beacon with every beat.

    IpAddress own_ip{};
    std::optional<MacAddress> mac{};
    std::uint64_t life = 0;
    std::uint64_t switches = 0;
    std::uint64_t beat = 0;
    Time heard_at{};  ///< At first, when it was enrolled.
    Time wants_beats_until{};
    std::array<Time, 2> heard_until{};  ///< By encapsulation, like the next.
    std::array<bool, 2> is_vouched{};   ///< As programs were last told.
    bool is_owed = true;                ///< A beacon, ahead of its turn.
  };

  /// How a beacon came.
  struct Arrival {
    Encapsulation way{};
    MacAddress mac{};
    IpAddress ip{};
    std::uint16_t port = 0;
  };

  explicit Roll(fabric::eth::Standings standings) : standings_(std::move(standings)) {}

  /// Takes the first three fields of each. What has been heard of a node that stays is kept.
  void enrol(const std::map<NodeId, Peer>& members, Span period, Time now);

  /// Of `own`, the address is as in our own beacons. False if it is from no member.
  bool hear(const Beacon& beacon, const Arrival& arrival, const Interface& own, Time now);
  void note_stranger(const Beacon& beacon, const Arrival& arrival, Time now);

  /// Whether programs have something new to learn from the standings.
  bool take_news(Time now);

  [[nodiscard]] std::map<NodeId, Peer>& peers() noexcept { return peers_; }
  [[nodiscard]] const Peer* find(NodeId node) const;
  /// Those heard lately that the configuration does not admit, such as "node 12 at 10.0.0.3".
  [[nodiscard]] std::vector<std::string> strangers(Time now) const;

 private:
  void note_state(Peer& peer, const Beacon& beacon, Time now);
  void note_raw_path(const Beacon& beacon, const MacAddress& mac, const Interface& own);

  fabric::eth::Standings standings_;
  std::map<NodeId, Peer> peers_;
  std::map<std::string, Time> strangers_;
  Span short_patience_{};
  bool has_news_ = false;
};

}  // namespace porpoise::nodemgr::eth
