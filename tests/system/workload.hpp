// One of everything between two programs, for tests that then break something.
#pragma once

#include "tests/rig/steps.hpp"
#include "tests/rig/traffic.hpp"

namespace porpoise::test {

/// How soon survivors must hear of a death.
inline constexpr auto kNotice = 1s;

/// What a program owns on its node under the rig's ids.
struct Offerings {
  explicit Offerings(const Session& session);

  static Remote<Offerings> on(const Remote<Session>& session);

  LocalSegment segment;
  Interrupt interrupt;
  DataInterrupt data_interrupt;
  Listener listener;
  RemoteSegment group;  ///< Its home is the owner's node.
};

/// A connection to each of the Offerings on a node.
struct Uses {
  Uses(const Session& session, NodeId node, Timeout wait = kNoWait);

  /// Puts data that `seed` names through each connection, and by each way.
  void exercise(std::uint64_t seed);

  RemoteSegment segment;
  Mapping mapping;
  RemoteInterrupt interrupt;
  RemoteDataInterrupt data_interrupt;
  Channel channel;
  RemoteSegment group;
  DmaQueue queue;
};

/// Checks that the first exercise() of the newest Uses has arrived, and returns its channel.
Channel expect_exercised(Offerings& offerings, std::uint64_t seed);
Remote<Channel> expect_exercised(const Remote<Offerings>& offerings, std::uint64_t seed);

/// Repeats `accident`, after which nothing may be charged on either node, and `survivors` may hold
/// no more descriptors than they did after the first time.
void expect_no_leak(const Cluster& cluster, const std::vector<pid_t>& survivors,
                    const std::function<void()>& accident);

}  // namespace porpoise::test
