// Moves packets between dis0 and the channels to other nodes.
#pragma once

#include <atomic>
#include <deque>
#include <porpoise/wait_set.hpp>

#include "netif/dialler.hpp"
#include "netif/frame.hpp"
#include "netif/tun.hpp"

namespace porpoise::netif {

/// A channel is opened by the first packet that needs it, and carries both directions.
class Relay {
 public:
  static Result<std::unique_ptr<Relay>> create(const Session& session, Addressing addressing,
                                               int tun);
  Relay(const Session& session, Addressing addressing, int tun, WaitSet set, Listener listener,
        os::Doorbell dialled);

  /// Until stop(), or a failure.
  Result<> run();

  // ---- From any thread.

  void stop();
  [[nodiscard]] local::InterfaceCounts counts() const;

 private:
  using Key = WaitSet::Key;
  using Counter = std::atomic<std::uint64_t>;

  enum class Drop : std::uint8_t { no_route, unreachable, congested, malformed, forged, count };

  struct Peer {
    std::optional<Key> channel;                  ///< The one that we send on.
    std::deque<std::vector<std::byte>> waiting;  ///< For a call that is under way.
    bool is_dialling = false;
    bool is_congested = false;  ///< It has let a wait for room run out.
    os::Deadline not_before{};
    std::string problem;
  };

  struct Stall {
    Key channel;
    os::Deadline until;
  };

  Result<> serve(Key key);
  void drop(Drop cause, std::uint64_t packets = 1);

  [[nodiscard]] std::vector<Key> channels_to(NodeId node) const;
  std::optional<Key> choose_channel(NodeId node);
  Result<> adopt(Channel channel);
  Result<> finish_calls();
  Result<> forget(Key key, const Error& cause);
  void complain(NodeId node, const std::string& problem);

  Result<> read_tun();
  Result<> forward(ConstBytes frame);
  void hold_for_call(NodeId node, ConstBytes frame);
  Result<Push> send(Key key, ConstBytes frame);
  Result<> end_stall();

  Result<> read_channel(Key key);
  void deliver(NodeId from, ConstBytes frame);

  const Session& session_;
  const Addressing addressing_;
  const int tun_;
  WaitSet set_;
  Listener listener_;
  Dialler dialler_;

  std::map<Key, Channel> channels_;
  std::map<NodeId, Peer> peers_;
  Key last_key_;
  std::vector<std::byte> frame_;  // The last that was read from the interface.
  std::size_t frame_size_ = 0;
  std::optional<Stall> stall_;  // While that frame waits for room, and the interface is not read.

  std::atomic<bool> is_stopped_ = false;
  Counter packets_sent_ = 0;
  Counter bytes_sent_ = 0;
  Counter packets_received_ = 0;
  Counter bytes_received_ = 0;
  Counter channel_count_ = 0;
  std::array<Counter, static_cast<std::size_t>(Drop::count)> drops_{};
};

}  // namespace porpoise::netif
