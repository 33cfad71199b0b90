// What the kernel says about a UDP socket that we do not hold. The questions go through netlink
// sockets that the program has made, and so are about its network namespace.
#pragma once

#include <sys/types.h>

#include "supersockets/endpoint.hpp"

namespace porpoise::sockets {

/// Also for an O_PATH descriptor, which shows that its sender has the socket, and keeps no port.
std::optional<std::uint64_t> inode_of_socket(int handle);

struct Receiver {
  std::uint64_t inode;
  uid_t owner;  ///< As the maker of the netlink socket knows that user.
  bool has_unread;
};

/// The socket that would get a datagram from route.remote to route.local, if that came here.
std::optional<Receiver> find_receiver(int sock_diag, const Route& route);

/// Whether a datagram to `address` stays in the namespace, and goes to one socket.
bool is_local_address(int rtnetlink, const Address& address);

}  // namespace porpoise::sockets
