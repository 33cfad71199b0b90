#include "netif/relay.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "control/log.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::netif {
namespace {

using namespace std::chrono_literals;

enum FixedKey : WaitSet::Key { tun_key, listener_key, dialler_key, room_key };

/// Of packets in one direction, before the other has a turn.
constexpr int kBatch = 16;
constexpr std::size_t kMostWaiting = 16;
constexpr std::size_t kMostChannelsOfANode = 4;
/// How long one full channel may hold up the packets for all others.
constexpr auto kLongestStall = 50ms;
constexpr auto kRedialPause = 100ms;

constexpr std::array kDropNames{"no_route", "unreachable", "congested", "malformed", "forged"};

bool is_passing(const Error& error) {
  return error.code() == Errc::timed_out || error.code() == Errc::link_down;
}

}  // namespace

Result<std::unique_ptr<Relay>> Relay::create(const Session& session, Addressing addressing,
                                             int tun) {
  Listener listener = TRY(Listener::create(
      session, local::kInterfacePort,
      {.max_message = std::bit_ceil(kLargestFrame), .outage_limit = kOutageLimit}));
  auto relay =
      std::make_unique<Relay>(session, std::move(addressing), tun, TRY(WaitSet::create(session)),
                              std::move(listener), TRY(os::Doorbell::create()));
  TRY(relay->set_.add(tun_key, tun));
  TRY(relay->set_.add(listener_key, TRY(relay->listener_.descriptor())));
  TRY(relay->set_.add(dialler_key, relay->dialler_.descriptor()));
  return relay;
}

Relay::Relay(const Session& session, Addressing addressing, int tun, WaitSet set, Listener listener,
             os::Doorbell dialled)
    : session_(session),
      addressing_(std::move(addressing)),
      tun_(tun),
      set_(std::move(set)),
      listener_(std::move(listener)),
      dialler_(session, std::move(dialled)),
      last_key_(room_key),
      frame_(kLargestFrame) {
  std::memcpy(frame_.data(), &kFrameVersion, sizeof kFrameVersion);
}

Result<> Relay::run() {
  std::array<Key, 32> ready{};
  while (!is_stopped_) {
    const auto count = set_.wait(ready, stall_ ? Timeout(stall_->until) : kForever);
    if (!count && count.error().code() != Errc::timed_out) {
      return Failure(count.error());
    }
    for (const Key key : std::span(ready).first(count.value_or(0))) {
      TRY(serve(key));
    }
    if (stall_ && os::Clock::now() >= stall_->until) {
      TRY(end_stall());
    }
  }
  return {};
}

void Relay::stop() {
  is_stopped_ = true;
  set_.wake();
}

local::InterfaceCounts Relay::counts() const {
  local::InterfaceCounts counts{packets_sent_, bytes_sent_, packets_received_, bytes_received_,
                                channel_count_};
  for (std::size_t cause = 0; cause < drops_.size(); ++cause) {
    counts.drops.push_back({kDropNames.at(cause), drops_.at(cause)});
  }
  return counts;
}

Result<> Relay::serve(Key key) {
  switch (key) {
    case tun_key:
      return read_tun();
    case listener_key: {
      Result<Channel> channel = listener_.accept(kNoWait);
      if (channel || is_passing(channel.error())) {
        return channel ? adopt(std::move(*channel)) : Result<>();
      }
      return Failure(channel.error());
    }
    case dialler_key:
      return finish_calls();
    case room_key:
      return end_stall();
    default:
      return read_channel(key);
  }
}

void Relay::drop(Drop cause, std::uint64_t packets) {
  drops_.at(static_cast<std::size_t>(cause)) += packets;
}

// ---- Channels.

std::vector<Relay::Key> Relay::channels_to(NodeId node) const {
  std::vector<Key> keys;
  for (const auto& [key, channel] : channels_) {
    if (channel.peer() == node) {
      keys.push_back(key);
    }
  }
  return keys;
}

// The newest, since the peer may have restarted behind a dead link. But if both have dialled at
// once, the higher node ends its own, behind the packets that are in it.
std::optional<Relay::Key> Relay::choose_channel(NodeId node) {
  std::vector<Key> keys = channels_to(node);
  const auto is_ours = [this](Key key) { return !channels_.at(key).caller(); };
  if (session_.node() > node && !std::ranges::all_of(keys, is_ours)) {
    for (const Key key : keys) {
      std::ignore = is_ours(key) && channels_.at(key).shutdown();
    }
    std::erase_if(keys, is_ours);
  }
  return keys.empty() ? std::nullopt : std::optional(keys.back());
}

Result<> Relay::adopt(Channel channel) {
  const NodeId node = channel.peer();
  if (const std::vector<Key> older = channels_to(node); older.size() >= kMostChannelsOfANode) {
    TRY(forget(older.front(), Error::fixed(Errc::limit_reached, "it keeps opening channels")));
  }
  const Key key = ++last_key_;
  TRY(set_.add(key, channel));
  channels_.emplace(key, std::move(channel));
  channel_count_ = channels_.size();
  Peer& peer = peers_[node];
  peer.channel = choose_channel(node);
  peer.is_congested = false;
  peer.problem.clear();
  for (const std::vector<std::byte>& frame : std::exchange(peer.waiting, {})) {
    if (!peer.channel || TRY(send(*peer.channel, frame)) == Push::full) {
      drop(Drop::congested);
    }
  }
  return {};
}

Result<> Relay::finish_calls() {
  for (auto& [node, channel] : dialler_.take_outcomes()) {
    Peer& peer = peers_[node];
    peer.is_dialling = false;
    if (channel) {
      TRY(adopt(std::move(*channel)));
      continue;
    }
    peer.not_before = os::Clock::now() + kRedialPause;
    drop(Drop::unreachable, std::exchange(peer.waiting, {}).size());
    complain(node, channel.error().code() == Errc::not_found ? "its dis_ipd is not running"
                                                             : channel.error().message());
  }
  return {};
}

Result<> Relay::forget(Key key, const Error& cause) {
  if (stall_ && stall_->channel == key) {
    stall_.reset();
    drop(Drop::unreachable);
    TRY(set_.add(tun_key, tun_));
  }
  const auto entry = channels_.extract(key);
  channel_count_ = channels_.size();
  const NodeId node = entry.mapped().peer();
  peers_[node].channel = choose_channel(node);
  if (!peers_[node].channel) {
    complain(node, cause.message());
  }
  return {};
}

void Relay::complain(NodeId node, const std::string& problem) {
  if (std::exchange(peers_[node].problem, problem) != problem) {
    log_warning(fmt::format("node {}: {}", number(node), problem));
  }
}

// ---- From the interface.

Result<> Relay::read_tun() {
  constexpr std::size_t kStart = offsetof(FrameHeader, offloads);
  for (int count = 0; count < kBatch && !stall_; ++count) {
    const ssize_t size = ::read(tun_, frame_.data() + kStart, frame_.size() - kStart);
    if (size < 0) {
      return errno == EAGAIN ? Result<>() : fail_errno(errno, "read from {}", kInterfaceName);
    }
    frame_size_ = std::min(kStart + static_cast<std::size_t>(size), frame_.size());
    TRY(forward(ConstBytes(frame_).first(frame_size_)));
  }
  return {};
}

Result<> Relay::forward(ConstBytes frame) {
  const auto ends = check_frame(frame, frame.size());
  const auto node = ends ? addressing_.node_at(ends->destination) : std::nullopt;
  const auto peer = node ? peers_.find(*node) : peers_.end();
  if (peer == peers_.end() || !peer->second.channel) {
    node ? hold_for_call(*node, frame) : drop(Drop::no_route);
    return {};
  }
  const Key key = *peer->second.channel;
  if (TRY(send(key, frame)) == Push::done) {
    peer->second.is_congested = false;
  } else if (peer->second.is_congested) {
    drop(Drop::congested);
  } else {
    stall_ = {key, os::Clock::now() + kLongestStall};
    TRY(set_.remove(tun_key));
    TRY(set_.add(room_key, channels_.at(key), Ready::writable));
  }
  return {};
}

void Relay::hold_for_call(NodeId node, ConstBytes frame) {
  if (node == session_.node() || !std::ranges::binary_search(session_.nodes(), node)) {
    return drop(Drop::no_route);
  }
  Peer& peer = peers_[node];
  if (!peer.is_dialling && os::Clock::now() >= peer.not_before) {
    peer.is_dialling = dialler_.dial(node);
  }
  if (peer.is_dialling && peer.waiting.size() < kMostWaiting) {
    peer.waiting.emplace_back(frame.begin(), frame.end());
  } else {
    drop(Drop::unreachable);
  }
}

/// A frame that cannot ever go is dropped, and so `done`. Its channel's reader finds out why.
Result<Push> Relay::send(Key key, ConstBytes frame) {
  const Result<Push> pushed = channels_.at(key).try_send(frame);
  if (!pushed) {
    drop(Drop::unreachable);
  } else if (*pushed == Push::done) {
    ++packets_sent_;
    bytes_sent_ += frame.size() - sizeof(FrameHeader);
  }
  return pushed.value_or(Push::done);
}

Result<> Relay::end_stall() {
  if (!stall_) {
    return {};
  }
  const Key key = std::exchange(stall_, std::nullopt)->channel;
  TRY(set_.remove(room_key));
  if (TRY(send(key, ConstBytes(frame_).first(frame_size_))) == Push::full) {
    peers_[channels_.at(key).peer()].is_congested = true;
    drop(Drop::congested);
  }
  return set_.add(tun_key, tun_);
}

// ---- To the interface.

Result<> Relay::read_channel(Key key) {
  const auto channel = channels_.find(key);
  for (int count = 0; count < kBatch && channel != channels_.end(); ++count) {
    const Result<ConstBytes> frame = channel->second.peek(kNoWait);
    if (!frame && frame.error().code() == Errc::timed_out) {
      break;
    }
    if (!frame) {
      drop(Drop::malformed, frame.error().code() == Errc::protocol_error ? 1 : 0);
      return forget(key, frame.error());
    }
    deliver(channel->second.peer(), *frame);
    std::ignore = channel->second.consume();  // The next peek() says what is wrong.
  }
  return {};
}

void Relay::deliver(NodeId from, ConstBytes frame) {
  // The peer can still write the frame, so the kernel gets the copy that we have checked.
  std::array<std::byte, kFrameHeadBytes> space{};
  const Bytes head = Bytes(space).first(std::min(space.size(), frame.size()));
  std::ranges::copy(frame.first(head.size()), head.begin());
  const auto ends = check_frame(head, frame.size());
  if (!ends) {
    if (const auto version = version_of(head); version && version != kFrameVersion) {
      complain(from, fmt::format("its packets are not of version {}; run the same release on both",
                                 kFrameVersion));
    }
    return drop(Drop::malformed);
  }
  if (addressing_.contains(ends->source) && addressing_.node_at(ends->source) != from) {
    return drop(Drop::forged);
  }
  const Bytes checked = head.subspan(offsetof(FrameHeader, offloads));
  const ConstBytes rest = frame.subspan(head.size());
  const std::array pieces{iovec{checked.data(), checked.size()},
                          iovec{const_cast<std::byte*>(rest.data()), rest.size()}};
  if (::writev(tun_, pieces.data(), pieces.size()) < 0) {
    return drop(errno == EINVAL ? Drop::malformed : Drop::congested);
  }
  ++packets_received_;
  bytes_received_ += frame.size() - sizeof(FrameHeader);
}

}  // namespace porpoise::netif
