// A node manager's call to the network manager, without a word of gRPC.
#pragma once

#include "control/identity.hpp"
#include "proto/network.pb.h"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr {

/// It calls again for as long as it exists. Use it under the loop's lock, under which it runs its
/// handlers. Destroy it without.
class Uplink {
 public:
  struct Target {
    /// HOST:PORT, tried in turn. An empty one stands for the socket in `peers_dir`.
    std::vector<std::string> addresses;
    std::filesystem::path peers_dir;
    control::Identity identity;
  };

  struct Handlers {
    std::function<void(const proto::ToNode&)> on_order;
    /// After each call, and each vain attempt. `why` has the cure.
    std::function<void(const std::string& why)> on_lost;
  };

  static std::unique_ptr<Uplink> open(os::EventLoop& loop, Target target, proto::Hello hello,
                                      Handlers handlers);
  Uplink() = default;
  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;
  virtual ~Uplink() = default;

  /// Dropped unless the manager has taken the call.
  virtual void send(proto::FromNode message) = 0;

  /// For the next call.
  virtual void redirect(std::vector<std::string> addresses) = 0;
};

}  // namespace porpoise::nodemgr
