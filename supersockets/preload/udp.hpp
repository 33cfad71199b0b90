// What we ask of the kernel about a UDP socket, and what its calls' arguments mean.
#pragma once

#include <sys/socket.h>

#include "sisci/os/fd.hpp"
#include "supersockets/endpoint.hpp"

namespace porpoise::sockets::udp {

/// Empty for a name that the kernel refuses, or that says more than an address and a port.
std::optional<Endpoint> endpoint_in(const void* name, socklen_t size) noexcept;

/// A sender's name, as a socket of `family` is told it.
struct SourceName {
  static SourceName of(const Endpoint& source, int family) noexcept;
  /// As recvmsg() does.
  void put_in(msghdr& header) const noexcept;

  sockaddr_in6 name{};  ///< Or a sockaddr_in.
  socklen_t size = sizeof name;
};

using Receive = ssize_t (*)(int socket, msghdr* header, int flags);

/// Calls `receive`, and learns the `source` whether or not the program asks for it.
ssize_t receive_named(Receive receive, int socket, msghdr& header, int flags, SourceName& source);

std::optional<Endpoint> own_end(int socket) noexcept;
std::optional<Endpoint> connected_end(int socket) noexcept;

/// Gives a socket without a port one, as its first send would.
void bind_if_unbound(int socket, int family) noexcept;

/// The addresses that a datagram from `socket` to `peer` has. Empty unless it goes to one host.
std::optional<Route> route_to(int socket, const Endpoint& peer) noexcept;

/// An O_PATH descriptor, which shows that we have the socket and does not keep it open.
os::Fd handle_of(int socket) noexcept;
os::Fd netlink(int protocol) noexcept;

/// Grows when a datagram is queued.
std::uint32_t queued_memory(int socket) noexcept;

/// Whether the rings behave as the kernel does with this option set.
bool is_harmless_option(int level, int name) noexcept;

}  // namespace porpoise::sockets::udp
