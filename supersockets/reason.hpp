// Why a connection or a flow of datagrams is with the kernel.
#pragma once

#include <cstdint>
#include <string_view>

namespace porpoise::sockets {

/// The numbers travel between programs and brokers. Add only at the end, before `unknown`.
enum class Reason : std::uint8_t {
  none,
  no_peer,
  closed,
  program_ended,
  shut_down,
  urgent_data,
  stdio,
  spliced,
  passed_on,
  inherited,
  shared,
  option,
  epoll,
  system_call,
  sandboxed,
  stalled,
  unread,
  idle,
  link_down,
  manager_stopped,
  manager_lost,
  switched_off,
  denied,
  budget,
  descriptors,
  unconfirmed,
  untrusted,
  tcp_event,
  garbled,
  not_tcp,
  little_traffic,
  link_returned,
  rerouted,
  unverified,
  unknown,
};

/// For a number from another process.
constexpr Reason to_reason(std::uint64_t number) noexcept {
  return number < static_cast<std::uint64_t>(Reason::unknown) ? static_cast<Reason>(number)
                                                              : Reason::unknown;
}

/// One word, for programs.
std::string_view name(Reason reason);
std::string_view explanation(Reason reason);

}  // namespace porpoise::sockets
