#include "supersockets/preload/udp.hpp"

#include <fcntl.h>
#include <linux/sock_diag.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <span>

#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets::udp {
namespace {

constexpr std::array kHarmlessForAll{SO_REUSEADDR, SO_REUSEPORT,   SO_RCVBUF,    SO_RCVBUFFORCE,
                                     SO_SNDBUF,    SO_SNDBUFFORCE, SO_RCVTIMEO,  SO_SNDTIMEO,
                                     SO_BROADCAST, SO_PRIORITY,    SO_KEEPALIVE, SO_BUSY_POLL,
                                     SO_LINGER};

constexpr std::array kHarmlessForIpv4{IP_TOS,
                                      IP_TTL,
                                      IP_RECVERR,
                                      IP_FREEBIND,
                                      IP_ADD_MEMBERSHIP,
                                      IP_DROP_MEMBERSHIP,
                                      IP_MULTICAST_IF,
                                      IP_MULTICAST_TTL,
                                      IP_MULTICAST_LOOP,
                                      IP_MULTICAST_ALL,
                                      MCAST_JOIN_GROUP,
                                      MCAST_LEAVE_GROUP};

constexpr std::array kHarmlessForIpv6{IPV6_V6ONLY,        IPV6_TCLASS,         IPV6_UNICAST_HOPS,
                                      IPV6_RECVERR,       IPV6_JOIN_GROUP,     IPV6_LEAVE_GROUP,
                                      IPV6_MULTICAST_IF,  IPV6_MULTICAST_HOPS, IPV6_MULTICAST_LOOP,
                                      IPV6_MULTICAST_ALL, MCAST_JOIN_GROUP,    MCAST_LEAVE_GROUP};

bool is_any(const Address& address) {
  return address == Address{} || address == Address::of(in_addr{});
}

/// Broadcast is left to connect(), which refuses it.
bool is_multicast_or_scoped(const Address& address) {
  const auto& bytes = address.bytes;
  return address.is_ipv4() ? bytes[12] >> 4 == 0xE
                           : bytes[0] == 0xFF || (bytes[0] == 0xFE && bytes[1] >> 6 == 2);
}

std::optional<Endpoint> end_by(int (*ask)(int, sockaddr*, socklen_t*), int socket) {
  sockaddr_in6 name{};
  socklen_t size = sizeof name;
  return ask(socket, reinterpret_cast<sockaddr*>(&name), &size) == 0 ? endpoint_in(&name, size)
                                                                     : std::nullopt;
}

}  // namespace

std::optional<Endpoint> endpoint_in(const void* name, socklen_t size) noexcept {
  if (size < sizeof(sockaddr_in) || size > sizeof(sockaddr_storage)) {
    return std::nullopt;
  }
  sockaddr_in four;
  std::memcpy(&four, name, sizeof four);
  if (four.sin_family == AF_INET) {
    return Endpoint{Address::of(four.sin_addr), ntohs(four.sin_port)};
  }
  sockaddr_in6 six{};
  std::memcpy(&six, name, std::min<std::size_t>(size, sizeof six));
  const bool is_plain = six.sin6_family == AF_INET6 && size >= sizeof six &&
                        six.sin6_flowinfo == 0 && six.sin6_scope_id == 0;
  return is_plain ? std::optional(Endpoint{Address::of(six.sin6_addr), ntohs(six.sin6_port)})
                  : std::nullopt;
}

SourceName SourceName::of(const Endpoint& source, int family) noexcept {
  SourceName made;
  if (family == AF_INET) {
    made.size = sizeof(sockaddr_in);
    const sockaddr_storage four = source.name().first;
    std::memcpy(&made.name, &four, made.size);
  } else {
    made.name.sin6_family = AF_INET6;
    made.name.sin6_port = htons(source.port);
    std::memcpy(&made.name.sin6_addr, source.address.bytes.data(), sizeof(in6_addr));
  }
  return made;
}

void SourceName::put_in(msghdr& header) const noexcept {
  if (header.msg_name != nullptr) {
    std::memcpy(header.msg_name, &name, std::min(header.msg_namelen, size));
    header.msg_namelen = size;
  }
}

ssize_t receive_named(Receive receive, int socket, msghdr& header, int flags, SourceName& source) {
  msghdr named = header;
  named.msg_name = &source.name;
  named.msg_namelen = source.size;
  const ssize_t size = receive(socket, &named, flags);
  if (size >= 0) {
    source.size = named.msg_namelen;
    source.put_in(header);
    header.msg_controllen = named.msg_controllen;
    header.msg_flags = named.msg_flags;
  }
  return size;
}

std::optional<Endpoint> own_end(int socket) noexcept { return end_by(::getsockname, socket); }
std::optional<Endpoint> connected_end(int socket) noexcept { return end_by(::getpeername, socket); }

void bind_if_unbound(int socket, int family) noexcept {
  if (const auto own = own_end(socket); own && own->port == 0 && is_any(own->address)) {
    sockaddr_in6 any{};
    any.sin6_family = static_cast<sa_family_t>(family);
    std::ignore = ::bind(socket, reinterpret_cast<const sockaddr*>(&any), sizeof any);
  }
}

std::optional<Route> route_to(int socket, const Endpoint& peer) noexcept {
  const auto own = own_end(socket);
  if (!own || own->port == 0 || peer.port == 0 || is_multicast_or_scoped(peer.address)) {
    return std::nullopt;
  }
  const bool is_bound = !is_any(own->address);
  const auto [name, size] = peer.name();
  const os::Fd scout(::socket(name.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if ((is_bound && (is_any(peer.address) || own->is_ipv4() != peer.is_ipv4())) ||
      ::connect(scout.get(), reinterpret_cast<const sockaddr*>(&name), size) != 0) {
    return std::nullopt;
  }
  const auto found = Route::of(scout.get());
  if (!found || is_multicast_or_scoped(found->local.address)) {
    return std::nullopt;
  }
  return Route{{is_bound ? own->address : found->local.address, own->port}, found->remote};
}

os::Fd handle_of(int socket) noexcept {
  std::array<char, 40> path{"/proc/thread-self/fd/"};
  std::to_chars(path.data() + std::string_view(path.data()).size(), &path.back(), socket);
  // Not open(), in which the thread could be cancelled.
  return os::Fd(static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path.data(), O_PATH | O_CLOEXEC)));
}

os::Fd netlink(int protocol) noexcept {
  return os::Fd(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, protocol));
}

std::uint32_t queued_memory(int socket) noexcept {
  static_assert(SK_MEMINFO_RMEM_ALLOC == 0);
  return tcp::option<std::uint32_t>(socket, SOL_SOCKET, SO_MEMINFO).value_or(0);
}

bool is_harmless_option(int level, int name) noexcept {
  const auto is_in = [name](std::span<const int> all) {
    return std::ranges::find(all, name) != all.end();
  };
  return (level == SOL_SOCKET && is_in(kHarmlessForAll)) ||
         (level == IPPROTO_IP && is_in(kHarmlessForIpv4)) ||
         (level == IPPROTO_IPV6 && is_in(kHarmlessForIpv6));
}

}  // namespace porpoise::sockets::udp
