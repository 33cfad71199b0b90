#include "nodemgr/eth/beacons.hpp"

#include <poll.h>

#include "sisci/os/random.hpp"

namespace porpoise::nodemgr::eth {
namespace {

using fabric::eth::Drop;
using fabric::eth::RawCarrier;
using fabric::eth::UdpCarrier;

constexpr std::size_t kBeaconRingBytes = std::size_t{256} << 10;
constexpr int kArrivalsPerTurn = 1024;

}  // namespace

Result<std::unique_ptr<Beacons>> Beacons::start(Parts parts) {
  os::Fd socket = TRY(open_ip_socket(SOCK_DGRAM));
  fabric::eth::set_option(socket.get(), SOL_SOCKET, SO_BROADCAST, 1);
  auto udp = TRY(UdpCarrier::open(os::share(std::move(socket)), {}, parts.port));
  os::Doorbell wake = TRY(os::Doorbell::create());
  auto beacons = std::make_unique<Beacons>(std::move(parts), std::move(udp), std::move(wake));
  return beacons;
}

Beacons::Beacons(Parts parts, std::unique_ptr<UdpCarrier> udp, os::Doorbell wake)
    : self_(parts.self),
      settings_(std::move(parts.settings)),
      cluster_(parts.cluster),
      life_(os::random_number()),
      on_news_(std::move(parts.on_news)),
      wake_(std::move(wake)),
      page_(parts.counters),
      resolver_(wake_),
      roll_(std::move(parts.standings)),
      udp_(std::move(udp)) {}

Beacons::~Beacons() {
  if (thread_.joinable()) {
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    lock.unlock();
    wake_.ring();
    thread_.join();
  }
}

void Beacons::enrol(const std::map<NodeId, Roll::Peer>& members, Span period) {
  const std::lock_guard lock(mutex_);
  period_ = std::min(period, Roll::kSlowPeriod);
  roll_.enrol(members, period_, os::Clock::now());
  beat_due_ = round_due_ = {};
  if (!thread_.joinable()) {
    look_at_interface();  // The first programs need it.
    thread_ = std::thread([this] { run(); });
  }
  wake_.ring();
}

void Beacons::set_enabled(bool enabled) {
  const std::lock_guard lock(mutex_);
  if (enabled != (switches_ % 2 == 0)) {
    ++switches_;
    for (auto& [node, peer] : roll_.peers()) {
      send_to(peer);
    }
  }
}

std::optional<Roll::Peer> Beacons::peer(NodeId node) {
  const std::lock_guard lock(mutex_);
  const Roll::Peer* const found = roll_.find(node);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

std::optional<IpAddress> Beacons::address_of(const Roll::Peer& peer) {
  return resolver_.find(peer.host, os::Clock::now() > peer.heard_at + Roll::kLongPatience);
}

Beacons::Report Beacons::report() {
  const std::lock_guard lock(mutex_);
  report_.strangers = roll_.strangers(os::Clock::now());
  return report_;
}

void Beacons::run() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    const Time now = os::Clock::now();
    if (now >= round_due_ || !report_.interface) {
      look_at_interface();
    }
    take_arrivals(now);
    send_due(now);
    counts_.move_to(page_);
    if (roll_.take_news(now)) {
      on_news_.ring();
    }
    sleep_until(roll_.peers().empty() ? round_due_ : std::min(beat_due_, round_due_), lock);
  }
}

void Beacons::sleep_until(Time due, std::unique_lock<std::mutex>& lock) {
  std::array<pollfd, 3> watched{{{wake_.descriptor(), POLLIN, 0},
                                 {udp_->descriptor(), POLLIN, 0},
                                 {raw_ ? raw_->descriptor() : -1, POLLIN, 0}}};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(due - os::Clock::now()).count();
  lock.unlock();
  ::poll(watched.data(), watched.size(), static_cast<int>(std::max<std::int64_t>(left, 0)));
  lock.lock();
  if (watched[0].revents != 0) {
    wake_.clear();
  }
  if ((watched[2].revents & POLLERR) != 0) {
    raw_->clear_error();
  }
}

Result<Interface> Beacons::choose_interface() {
  if (!settings_.interface.empty()) {
    return find_interface(settings_.interface);
  }
  for (const auto& [node, peer] : roll_.peers()) {
    if (const std::optional<IpAddress> address = address_of(peer)) {
      return interface_towards(*address);
    }
  }
  return fail(Errc::not_found, "");
}

void Beacons::look_at_interface() {
  const Result<Interface> found = choose_interface();
  const std::uint32_t before = report_.interface ? report_.interface->index : 0;
  report_.interface = found ? std::optional(*found) : std::nullopt;
  report_.problem = found ? "" : found.error().message();
  if (found && !found->has_carrier) {
    report_.problem = fmt::format("{} is down or has no carrier; check its cable", found->name);
  } else if (found && found->ip == IpAddress{}) {
    report_.problem = fmt::format("{} has no IP address; give it one", found->name);
  }
  if (found && found->index != before && found->is_ethernet &&
      settings_.encapsulation == Encapsulation::raw) {
    // Without CAP_NET_RAW there is none, and everything goes in UDP.
    auto raw = RawCarrier::open({.interface = found->index,
                                 .ethertype = settings_.ethertype,
                                 .frame_size = fabric::eth::kSmallestFrame,
                                 .ring_bytes = kBeaconRingBytes,
                                 .beside = udp_->descriptor()});
    raw_ = raw ? std::move(*raw) : nullptr;
    report_.sends_raw = raw_ != nullptr;
  }
}

void Beacons::take_arrivals(Time now) {
  for (int left = kArrivalsPerTurn; left != 0; --left) {
    fabric::eth::SocketAddress from;
    const std::optional<ConstBytes> datagram = udp_->receive(&from);
    if (datagram) {
      take(*datagram, {.way = Encapsulation::udp, .ip = from.ip(), .port = from.port()}, now);
    }
    const std::optional<RawCarrier::Arrival> arrival = raw_ ? raw_->peek() : std::nullopt;
    if (arrival) {
      take(arrival->frame, {.way = Encapsulation::raw, .mac = arrival->from}, now);
      raw_->release();
    }
    if (!datagram && !arrival) {
      return;
    }
  }
}

void Beacons::take(ConstBytes bytes, const Roll::Arrival& arrival, Time now) {
  const auto frame = fabric::eth::take_frame(bytes);
  if (!frame) {
    return counts_.count(frame.error());
  }
  if (frame->header.kind != fabric::eth::FrameKind::beacon || frame->body.size() < sizeof(Beacon)) {
    return counts_.count(Drop::stray);
  }
  const auto beacon = fabric::eth::read_as<Beacon>(frame->body);
  const bool is_of_cluster = frame->header.key == cluster_;
  if (beacon.life == life_ || (is_of_cluster && beacon.adapter != self_.adapter)) {
    return;  // Our own broadcast, or that of another fabric on the same LAN.
  }
  if (!is_of_cluster || !roll_.hear(beacon, arrival, own_interface(), now)) {
    roll_.note_stranger(beacon, arrival, now);
  }
}

void Beacons::send_due(Time now) {
  const bool is_round = now >= round_due_;
  const bool is_beat = now >= beat_due_;
  if (is_round) {
    round_due_ = now + Roll::kSlowPeriod;
    broadcast();
  }
  if (is_beat) {
    beat_due_ = std::max(beat_due_ + period_, now + period_ / 2);
  }
  for (auto& [node, peer] : roll_.peers()) {
    if (is_round || peer.is_owed ||
        (is_beat && (peer.is_watched || now < peer.wants_beats_until))) {
      send_to(peer);
    }
  }
}

void Beacons::send_to(Roll::Peer& peer) {
  const std::optional<IpAddress> manager = address_of(peer);
  const IpAddress ip = peer.own_ip != IpAddress{} ? peer.own_ip : manager.value_or(IpAddress{});
  if (ip != IpAddress{}) {
    udp_->send(ip, peer.port, frame(peer, ip));
    peer.is_owed = false;
  }
  // Its interface may have been given another address.
  if (manager && ip != *manager && !peer.is_vouched[number(Encapsulation::udp)]) {
    udp_->send(*manager, peer.port, frame(peer, *manager));
  }
  if (raw_ && peer.mac) {
    raw_->send(*peer.mac, frame(peer, {}));
    peer.is_owed = false;
  }
}

void Beacons::broadcast() {
  if (raw_) {
    raw_->send(fabric::eth::kBroadcast, frame({}, {}));
  } else if (report_.interface && report_.interface->broadcast != IpAddress{}) {
    udp_->send(report_.interface->broadcast, udp_->port(), frame({}, {}));
  }
}

const fabric::eth::Batch& Beacons::frame(const Roll::Peer& peer, const IpAddress& sent_to) {
  const auto hears = [&](Encapsulation way) -> std::uint8_t {
    return os::Clock::now() < peer.heard_until[number(way)] ? 1 : 0;
  };
  const Interface own = own_interface();
  batch_.clear();
  batch_.begin();
  batch_.copy(bytes_of(Beacon{.life = life_,
                              .switches = switches_,
                              .beat = beat_,
                              .own_ip = own.ip,
                              .sent_to = sent_to,
                              .node = self_.node,
                              .adapter = self_.adapter,
                              .wants_every_beat = peer.is_watched,
                              .hears = {hears(Encapsulation::raw), hears(Encapsulation::udp)},
                              .interface = static_cast<std::uint16_t>(own.index)}));
  batch_.end({.kind = fabric::eth::FrameKind::beacon, .key = cluster_});
  return batch_;
}

Interface Beacons::own_interface() const {
  Interface own = report_.interface.value_or(Interface{});
  own.ip = settings_.interface.empty() ? IpAddress{} : own.ip;
  return own;
}

}  // namespace porpoise::nodemgr::eth
