// The host's network interfaces, and sockets on them.
#pragma once

#include "sisci/fabric/eth/address.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/fd.hpp"

namespace porpoise::nodemgr::eth {

using fabric::eth::IpAddress;
using fabric::eth::MacAddress;

struct Interface {
  std::string name{};
  std::uint32_t index = 0;
  std::uint32_t mtu = 0;
  MacAddress mac{};
  IpAddress ip{};         ///< Its first IPv4 address, or else its first global IPv6 one.
  IpAddress broadcast{};  ///< Of that IPv4 address.
  bool has_carrier = false;
  bool is_ethernet = false;  ///< Or loopback, which has the same frames.
};

/// As it is now.
Result<Interface> find_interface(const std::string& name);

/// The one whose address this host would send to `destination` from.
Result<Interface> interface_towards(const IpAddress& destination);

/// A non-blocking socket for IPv6 and IPv4, or for IPv4 alone on a host without IPv6.
Result<os::Fd> open_ip_socket(int type);

}  // namespace porpoise::nodemgr::eth
