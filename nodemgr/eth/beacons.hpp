// The frames by which node managers on different hosts find and watch each other.
#pragma once

#include <thread>

#include "nodemgr/base/settings.hpp"
#include "nodemgr/eth/resolver.hpp"
#include "nodemgr/eth/roll.hpp"
#include "sisci/fabric/eth/raw_carrier.hpp"
#include "sisci/fabric/eth/udp_carrier.hpp"

namespace porpoise::nodemgr::eth {

/// It has a thread of its own, so that a manager that is busy does not look dead. Safe from any.
class Beacons {
 public:
  struct Parts {
    local::Far self;
    Ethernet settings;
    std::uint16_t port = 0;
    std::uint64_t cluster = 0;  ///< Keeps clusters on one LAN apart. It is no secret.
    fabric::eth::Standings standings;
    fabric::eth::Counters& counters;
    os::Doorbell on_news;  ///< Rung when the standings have changed.
  };

  /// The adapter's side of the fabric.
  struct Report {
    std::optional<Interface> interface {};
    bool sends_raw = false;
    std::string problem{};
    std::vector<std::string> strangers{};
  };

  static Result<std::unique_ptr<Beacons>> start(Parts parts);
  Beacons(Parts parts, std::unique_ptr<fabric::eth::UdpCarrier> udp, os::Doorbell wake);
  Beacons(const Beacons&) = delete;
  Beacons& operator=(const Beacons&) = delete;
  ~Beacons();

  void enrol(const std::map<NodeId, Roll::Peer>& members, Span period);
  void set_beat(std::uint64_t word) noexcept { beat_ = word; }
  /// Tells all peers at once.
  void set_enabled(bool enabled);

  [[nodiscard]] std::optional<Roll::Peer> peer(NodeId node);
  /// Of that node's manager.
  [[nodiscard]] std::optional<IpAddress> address_of(const Roll::Peer& peer);
  [[nodiscard]] Report report();

 private:
  void run();
  void sleep_until(Time due, std::unique_lock<std::mutex>& lock);
  void look_at_interface();
  [[nodiscard]] Result<Interface> choose_interface();
  void take_arrivals(Time now);
  void take(ConstBytes bytes, const Roll::Arrival& arrival, Time now);
  void send_due(Time now);
  void send_to(Roll::Peer& peer);
  void broadcast();
  const fabric::eth::Batch& frame(const Roll::Peer& peer, const IpAddress& sent_to);
  /// With an address only if the configuration has chosen it.
  [[nodiscard]] Interface own_interface() const;

  const local::Far self_;
  const Ethernet settings_;
  const std::uint64_t cluster_;
  const std::uint64_t life_;
  const os::Doorbell on_news_;
  const os::Doorbell wake_;
  fabric::eth::Counters& page_;
  Resolver resolver_;
  std::atomic<std::uint64_t> beat_ = 0;

  std::mutex mutex_;
  Roll roll_;
  Report report_;
  std::unique_ptr<fabric::eth::UdpCarrier> udp_;
  std::unique_ptr<fabric::eth::RawCarrier> raw_;  // Only its thread replaces it.
  fabric::eth::Counters counts_;
  fabric::eth::Batch batch_;
  Span period_ = Roll::kSlowPeriod;
  Time beat_due_{};
  Time round_due_{};
  std::uint64_t switches_ = 0;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace porpoise::nodemgr::eth
