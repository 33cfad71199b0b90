// What a leader and a server say to each other, on one channel for each trial.
//
// The leader sends a Call, and the server an Answer. If that accepts an order, a second Answer
// tells how the follower ended. A leader that hangs up before then cancels the follower.
//
// The two programs of a tool such as scipp keep one channel, and each starts with an Introduction.
// After a Call with an order both run the trial, and each sends an Answer. A Call without one,
// and its Answer, end the run.
#pragma once

#include "bench/launcher.hpp"

namespace porpoise::bench {

/// Comes first in every message. It also covers what the sides of each workload tell each other.
inline constexpr std::uint16_t kProtocolVersion = 1;
inline constexpr Port kServerPort{kFirstRunPort - 1};
inline constexpr std::size_t kMaxProtocolMessage = 2048;

/// Parameters, as they travel. The adapter is that of the channel, and no CPU is shared.
struct Order {
  std::string kind{};
  std::string test{};
  std::uint64_t size = 0;
  std::uint64_t segments = 0;
  std::uint64_t duration_ns = 0;
  std::uint64_t period_ns = 0;
  std::uint64_t deadline_ns = 0;
  Port port{};
  std::uint32_t seed = 0;
  bool check_every_byte = false;
  bool pause = false;
  bool real_time = false;

  static Order of(std::string_view kind, std::string_view test, const Parameters& parameters);
  /// They are not checked.
  [[nodiscard]] Parameters parameters(AdapterNo adapter) const;

  auto fields() {
    return std::tie(kind, test, size, segments, duration_ns, period_ns, deadline_ns, port, seed,
                    check_every_byte, pause, real_time);
  }
};

struct Call {
  std::uint16_t version = kProtocolVersion;
  std::optional<Order> order{};  ///< None only asks whether a server is there.

  auto fields() { return std::tie(version, order); }
};

struct Answer {
  std::uint16_t version = kProtocolVersion;
  ServerInfo server{};
  std::optional<Errc> error{};
  std::string message{};

  static Answer of(ServerInfo server, const Result<>& outcome);
  [[nodiscard]] Result<> outcome() const;

  auto fields() { return std::tie(version, server, error, message); }
};

struct Introduction {
  std::uint16_t version = kProtocolVersion;
  std::string tool{};
  std::optional<int> only_cpu{};  ///< If the program may use no other.

  auto fields() { return std::tie(version, tool, only_cpu); }
};

Result<> send_introduction(Channel& channel, const Introduction& introduction);
Result<> send_call(Channel& channel, const Call& call);
Result<> send_answer(Channel& channel, const Answer& answer);

/// These refuse other versions and malformed messages, and make all text fit for a terminal.
Result<Introduction> receive_introduction(Channel& channel, Timeout timeout);
Result<Call> receive_call(Channel& channel, Timeout timeout);
Result<Answer> receive_answer(Channel& channel, Timeout timeout);

}  // namespace porpoise::bench
