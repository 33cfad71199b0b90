// Opens channels to other nodes' interfaces, on threads of its own, since that can take seconds.
#pragma once

#include <future>
#include <map>
#include <porpoise/channel.hpp>
#include <thread>

#include "sisci/os/doorbell.hpp"

namespace porpoise::netif {

/// Not one on Ethernet, which carries IP better by itself.
inline bool can_carry_packets(const AdapterInfo& adapter) {
  return adapter.link_up && adapter.can_map;
}

/// Long enough for a failover. After it a channel is given up, and closing it may take as long
/// again.
constexpr std::chrono::milliseconds kOutageLimit{500};

/// For one thread.
class Dialler {
 public:
  struct Outcome {
    NodeId node;
    Result<Channel> channel;
  };

  Dialler(const Session& session, os::Doorbell bell) : session_(session), bell_(std::move(bell)) {}

  /// False if too many calls are under way.
  bool dial(NodeId node);

  /// Readable when a call has ended.
  [[nodiscard]] int descriptor() const { return bell_.descriptor(); }
  std::vector<Outcome> take_outcomes();

 private:
  struct Call {
    std::future<Result<Channel>> channel;
    std::jthread thread;
  };

  const Session& session_;
  os::Doorbell bell_;
  std::map<NodeId, Call> calls_;
};

}  // namespace porpoise::netif
