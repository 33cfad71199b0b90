#include "nodemgr/eth/interface.hpp"

#include <ifaddrs.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include "sisci/fabric/eth/udp_carrier.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::nodemgr::eth {
namespace {

using fabric::eth::ip_address_of;
using fabric::eth::is_ipv4;

template <class Visit>
Result<> for_each_address(Visit visit) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    return fail_errno(errno, "list this host's network interfaces");
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr) {
      visit(*each);
    }
  }
  return {};
}

bool is_link_local(const IpAddress& ip) { return ip[0] == 0xFE && (ip[1] & 0xC0) == 0x80; }

void take_address(const ifaddrs& entry, Interface& interface) {
  interface.has_carrier = (entry.ifa_flags & IFF_RUNNING) != 0;
  if (entry.ifa_addr->sa_family == AF_PACKET) {
    const auto& link = *reinterpret_cast<const sockaddr_ll*>(entry.ifa_addr);
    interface.is_ethernet = link.sll_hatype == ARPHRD_ETHER || link.sll_hatype == ARPHRD_LOOPBACK;
    std::memcpy(interface.mac.data(), link.sll_addr, interface.mac.size());
    return;
  }
  const std::optional<IpAddress> ip = ip_address_of(*entry.ifa_addr);
  if (!ip || is_link_local(*ip) || is_ipv4(interface.ip) ||
      (interface.ip != IpAddress{} && !is_ipv4(*ip))) {
    return;
  }
  interface.ip = *ip;
  if (is_ipv4(*ip) && (entry.ifa_flags & IFF_BROADCAST) != 0 && entry.ifa_broadaddr != nullptr) {
    const IpAddress broadcast = ip_address_of(*entry.ifa_broadaddr).value_or(IpAddress{});
    interface.broadcast = broadcast != *ip ? broadcast : IpAddress{};
  }
}

}  // namespace

Result<Interface> find_interface(const std::string& name) {
  Interface interface { .name = name };
  ifreq request{};
  const os::Fd socket = TRY(open_ip_socket(SOCK_DGRAM));
  if (name.copy(request.ifr_name, sizeof request.ifr_name - 1) != name.size() ||
      ::ioctl(socket.get(), SIOCGIFINDEX, &request) != 0) {
    return fail(Errc::not_found, "this host has no interface '{}'; `ip link` lists those it has",
                printable(name, 40));
  }
  interface.index = static_cast<std::uint32_t>(request.ifr_ifindex);
  if (::ioctl(socket.get(), SIOCGIFMTU, &request) != 0) {
    return fail_errno(errno, "read the MTU of {}", name);
  }
  interface.mtu = static_cast<std::uint32_t>(request.ifr_mtu);
  TRY(for_each_address([&](const ifaddrs& entry) {
    if (entry.ifa_name == name) {
      take_address(entry, interface);
    }
  }));
  return interface;
}

Result<Interface> interface_towards(const IpAddress& destination) {
  // Connecting a UDP socket sends nothing.
  const os::Fd socket = TRY(open_ip_socket(SOCK_DGRAM));
  fabric::eth::SocketAddress address(fabric::eth::socket_option<int>(socket.get(), SO_DOMAIN),
                                     destination, 1);
  socklen_t size = address.size();
  if (::connect(socket.get(), address.get(), size) != 0 ||
      ::getsockname(socket.get(), address.get(), &size) != 0) {
    return fail_errno(errno, "find a route to {}", fabric::eth::text_of(destination));
  }
  std::string name;
  TRY(for_each_address([&](const ifaddrs& entry) {
    if (ip_address_of(*entry.ifa_addr) == address.ip()) {
      name = entry.ifa_name;
    }
  }));
  return find_interface(name.substr(0, name.find(':')));  // An address may have a label.
}

Result<os::Fd> open_ip_socket(int type) {
  os::Fd socket(::socket(AF_INET6, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (socket) {
    fabric::eth::set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  } else if (errno == EAFNOSUPPORT) {
    socket.reset(::socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  }
  if (!socket) {
    return fail_errno(errno, "open a socket in the node manager");
  }
  return socket;
}

}  // namespace porpoise::nodemgr::eth
