#include "netif/tun.hpp"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <cstring>

#include "sisci/os/failure.hpp"

namespace porpoise::netif {
namespace {

using sockets::Subnet;

/// The kernel's in6_ifreq, whose header clashes with libc's.
struct Ipv6Request {
  sockets::Address address;
  std::uint32_t prefix_bits;
  unsigned index;
};

ifreq request_for_interface() {
  ifreq request{};
  kInterfaceName.copy(request.ifr_name, sizeof request.ifr_name - 1);
  return request;
}

Result<> control(int family, unsigned long command, void* request, std::string_view what) {
  const os::Fd socket(::socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || ::ioctl(socket.get(), command, request) != 0) {
    return fail_errno(errno, "set {} of {}", what, kInterfaceName);
  }
  return {};
}

Result<> set_ipv4(unsigned long command, const sockets::Address& address, std::string_view what) {
  ifreq request = request_for_interface();
  const sockaddr_storage name = sockets::Endpoint{address, 0}.name().first;
  std::memcpy(&request.ifr_addr, &name, sizeof request.ifr_addr);
  return control(AF_INET, command, &request, what);
}

Result<> add_address(const Subnet& own) {
  if (own.address.is_ipv4()) {
    TRY(set_ipv4(SIOCSIFADDR, own.address, "the IPv4 address"));
    const Subnet ones{sockets::Address::of(in_addr{INADDR_BROADCAST}), own.bits};
    return set_ipv4(SIOCSIFNETMASK, ones.first(), "the network mask");
  }
  Ipv6Request request{own.address, own.bits, ::if_nametoindex(request_for_interface().ifr_name)};
  return control(AF_INET6, SIOCSIFADDR, &request, "the IPv6 address");
}

/// The kernel would take both, and send on whichever it likes.
Result<> check_unused(const Subnet& network) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    return fail_errno(errno, "list the host's addresses");
  }
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, ::freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    sockaddr_storage name{};
    if (const sockaddr* its = each->ifa_addr) {
      std::memcpy(&name, its, its->sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr));
    }
    if (const auto end = sockets::Endpoint::of(name); end && network.contains(end->address)) {
      return fail(Errc::id_in_use, "{} has {}, which is in the network of {}; choose another",
                  each->ifa_name, end->address.text(), kInterfaceName);
    }
  }
  return {};
}

Result<os::Fd> open_device() {
  os::Fd device(::open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC));
  ifreq request = request_for_interface();
  request.ifr_flags = static_cast<short>(IFF_TUN | IFF_NO_PI | IFF_VNET_HDR | IFF_TUN_EXCL);
  if (device && ::ioctl(device.get(), TUNSETIFF, &request) == 0) {
    return device;
  }
  if (errno == EBUSY) {
    return fail(
        Errc::id_in_use,
        "there is a {} already; on one host, each node needs a network namespace of its own",
        kInterfaceName);
  }
  if (errno == EPERM || errno == EACCES) {
    return fail(Errc::permission_denied,
                "making {} needs CAP_NET_ADMIN and /dev/net/tun; run this as root", kInterfaceName);
  }
  return fail_errno(errno, "make {} through /dev/net/tun", kInterfaceName);
}

}  // namespace

Result<Tun> Tun::create(std::span<const Subnet> addresses, std::uint32_t mtu) {
  Tun tun(TRY(open_device()));
  for (const Subnet& address : addresses) {
    TRY(check_unused(address));
  }
  // The fabric checks what it carries, and a large segment crosses whole.
  if (::ioctl(tun.descriptor(), TUNSETOFFLOAD,
              TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN) != 0) {
    return fail_errno(errno, "set the offloads of {}", kInterfaceName);
  }
  TRY(tun.set_carrier(false));
  ifreq request = request_for_interface();
  request.ifr_mtu = static_cast<int>(mtu);
  TRY(control(AF_INET, SIOCSIFMTU, &request, "the MTU"));
  for (const Subnet& address : addresses) {
    if (address.address.is_ipv4()) {
      TRY(add_address(address));
    }
  }
  request.ifr_flags = IFF_UP | IFF_NOARP;
  TRY(control(AF_INET, SIOCSIFFLAGS, &request, "the flags"));
  for (const Subnet& address : addresses) {
    if (!address.address.is_ipv4()) {
      TRY(add_address(address));
    }
  }
  return tun;
}

Result<> Tun::set_carrier(bool is_on) const {
  int value = is_on ? 1 : 0;
  if (::ioctl(descriptor(), TUNSETCARRIER, &value) != 0) {
    return fail_errno(errno, "set the carrier of {}", kInterfaceName);
  }
  return {};
}

}  // namespace porpoise::netif
