// Checked traffic that keeps a channel busy in both directions while a test disturbs it.
#pragma once

#include <atomic>
#include <porpoise/channel.hpp>
#include <thread>

#include "tests/rig/peer.hpp"

namespace porpoise::test {

/// Sends every message back, on a thread of its own, until the other end shuts down.
class Echo {
 public:
  explicit Echo(Channel& channel);
  /// Closes the channel.
  ~Echo();

  static Remote<Echo> on(const Remote<Channel>& channel);

 private:
  void run();

  Channel& channel_;
  std::jthread thread_;
};

/// Sends numbered messages of many sizes to an Echo on one thread, and on another checks that each
/// comes back once, in order and whole.
class Traffic {
 public:
  /// Returns once messages flow.
  explicit Traffic(Channel& channel);
  /// Closes the channel.
  ~Traffic();

  /// Whether a message that is sent after this call begins comes back.
  [[nodiscard]] bool flows() const;

  /// Stops sending and waits for the rest. Returns the failure that ended the traffic, if one did.
  [[nodiscard]] Result<> finish();

 private:
  void send_all();
  void receive_all();

  Channel& channel_;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> sent_ = 0;
  std::atomic<std::uint64_t> returned_ = 0;
  Result<> sending_;
  Result<> receiving_;
  std::jthread sender_;
  std::jthread receiver_;
};

}  // namespace porpoise::test
