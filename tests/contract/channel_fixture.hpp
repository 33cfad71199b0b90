// The fixture that the channel tests share.
#pragma once

#include "tests/contract/contract.hpp"

namespace porpoise::test {

/// An open channel with a small ring, which wraps and fills soon.
struct OpenChannel : Contract {
  static constexpr std::size_t kMax = 4 * kKiB;

  explicit OpenChannel(const ClusterOptions& shape = {}, const SessionOptions& session = {},
                       std::chrono::nanoseconds outage_limit = kPatience)
      : Contract(shape, session),
        ends(open_channel(
            near, far, {.max_message = kMax, .outage_limit = outage_limit, .failover = false})) {}

  /// Whether one message gets through in each direction.
  testing::AssertionResult carries_messages() {
    const Buffer message = pattern(100, 99);
    ok(ours.send(message, kPatience));
    send(theirs, ok(receive(theirs)));
    return same_bytes(ok(receive(ours)), message);
  }

  Ends ends;
  Channel& ours = ends.near;
  Remote<Channel>& theirs = ends.far;
};

}  // namespace porpoise::test
