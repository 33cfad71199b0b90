// The local protocol's messages for `porpoise sockets`. A reason is a sockets::Reason.
#pragma once

#include "sisci/local/connection_end.hpp"

namespace porpoise::local {

struct SocketSummary {
  bool on = true;
  std::uint64_t budget = 0;
  std::uint64_t spin_microseconds = 0;
  std::string rules{};
  std::uint64_t memory = 0;
  std::uint64_t leases = 0;
  std::uint64_t fabric_bytes = 0;
  std::uint64_t replayed_bytes = 0;
  std::uint64_t promotions = 0;
  std::uint64_t resets = 0;
  std::vector<std::uint64_t> demotions{};  ///< By reason.
  std::uint64_t datagrams = 0;
  std::uint64_t dropped_datagrams = 0;
  std::uint64_t resent_datagrams = 0;
  std::uint64_t lost_datagrams = 0;
  std::uint64_t on_interface = 0;  ///< How many have is_on_interface.
  auto fields() {
    return std::tie(on, budget, spin_microseconds, rules, memory, leases, fabric_bytes,
                    replayed_bytes, promotions, resets, demotions, datagrams, dropped_datagrams,
                    resent_datagrams, lost_datagrams, on_interface);
  }
};

struct GetSockets : Empty {
  using Reply = SocketSummary;
};

/// Changes what it names.
struct SetSockets {
  using Reply = Done;
  std::optional<bool> on{};
  std::optional<std::uint64_t> budget{};
  std::optional<std::uint64_t> spin_microseconds{};
  std::optional<std::string> rules{};
  auto fields() { return std::tie(on, budget, spin_microseconds, rules); }
};

struct SocketStatus {
  std::uint64_t inode = 0;
  std::string local{};
  std::string remote{};
  std::optional<Far> far{};  ///< While it is on the fabric.
  std::uint32_t reason = 0;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint8_t role = 0;         ///< A sockets::Role.
  bool is_on_interface = false;  ///< The kernel would carry it over dis0.
  auto fields() {
    return std::tie(inode, local, remote, far, reason, sent, received, role, is_on_interface);
  }
};

struct SocketUser {
  pid_t pid = 0;
  uid_t uid = 0;
  std::string problem{};  ///< With its own rules.
  std::vector<SocketStatus> sockets{};
  auto fields() { return std::tie(pid, uid, problem, sockets); }
};

struct SocketPage;

struct ListSockets {
  using Reply = SocketPage;
  std::uint64_t program = 0;
  std::uint64_t socket = 0;
  auto fields() { return std::tie(program, socket); }
};

/// A program may go on in the next page.
struct SocketPage {
  std::vector<SocketUser> programs{};
  std::optional<ListSockets> next{};
  auto fields() { return std::tie(programs, next); }
};

}  // namespace porpoise::local
