#include "nodemgr/broker/lookup.hpp"

#include <linux/inet_diag.h>
#include <linux/magic.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cstring>

#include "sisci/os/random.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

struct NetlinkCall {
  int protocol;
  std::uint16_t question;
  std::uint16_t answer;
};

/// The kernel answers before sendto() returns. Empty for an error, or a reply that is not its.
template <class Reply, class Request>
std::optional<Reply> ask_kernel(int socket, NetlinkCall call, const Request& request,
                                std::size_t size = sizeof(Request)) {
  if (tcp::option<int>(socket, SOL_SOCKET, SO_DOMAIN) != AF_NETLINK ||
      tcp::option<int>(socket, SOL_SOCKET, SO_PROTOCOL) != call.protocol) {
    return std::nullopt;
  }
  const struct {
    nlmsghdr header;
    Request body;
  } out{{static_cast<std::uint32_t>(sizeof(nlmsghdr) + size), call.question, NLM_F_REQUEST,
         static_cast<std::uint32_t>(os::random_number()), 0},
        request};
  struct {
    nlmsghdr header;
    Reply body;
  } in{};
  sockaddr_nl kernel{.nl_family = AF_NETLINK, .nl_pad = 0, .nl_pid = 0, .nl_groups = 0};
  auto* const name = reinterpret_cast<sockaddr*>(&kernel);
  socklen_t name_size = sizeof kernel;
  const bool is_answered =
      ::sendto(socket, &out, out.header.nlmsg_len, MSG_DONTWAIT, name, name_size) > 0 &&
      ::recvfrom(socket, &in, sizeof in, MSG_DONTWAIT, name, &name_size) == sizeof in &&
      kernel.nl_pid == 0 && in.header.nlmsg_seq == out.header.nlmsg_seq &&
      in.header.nlmsg_type == call.answer;
  return is_answered ? std::optional(in.body) : std::nullopt;
}

std::uint8_t family_of(const Address& address) { return address.is_ipv4() ? AF_INET : AF_INET6; }

/// In the form of its own family. Returns the size.
std::size_t put_address(void* to, const Address& address) {
  const std::size_t size = address.is_ipv4() ? sizeof(in_addr) : sizeof(in6_addr);
  std::memcpy(to, address.bytes.end() - size, size);
  return size;
}

}  // namespace

std::optional<std::uint64_t> inode_of_socket(int handle) {
  struct statfs system {};
  struct stat status {};
  const bool is_socket = ::fstatfs(handle, &system) == 0 && system.f_type == SOCKFS_MAGIC &&
                         ::fstat(handle, &status) == 0;
  return is_socket ? std::optional<std::uint64_t>(status.st_ino) : std::nullopt;
}

std::optional<Receiver> find_receiver(int sock_diag, const Route& route) {
  inet_diag_req_v2 request{};
  request.sdiag_family = family_of(route.local.address);
  request.sdiag_protocol = IPPROTO_UDP;
  // In a question about one UDP socket, these are the datagram's source and destination.
  request.id.idiag_sport = htons(route.remote.port);
  request.id.idiag_dport = htons(route.local.port);
  put_address(request.id.idiag_src, route.remote.address);
  put_address(request.id.idiag_dst, route.local.address);
  request.id.idiag_cookie[0] = request.id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
  const auto found = ask_kernel<inet_diag_msg>(
      sock_diag, {NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, SOCK_DIAG_BY_FAMILY}, request);
  if (!found || found->id.idiag_sport != request.id.idiag_dport) {
    return std::nullopt;
  }
  return Receiver{found->idiag_inode, found->idiag_uid, found->idiag_rqueue != 0};
}

bool is_local_address(int rtnetlink, const Address& address) {
  struct Request {
    rtmsg route;
    rtattr attribute;
    in6_addr destination;
  } request{};
  const std::size_t size = put_address(&request.destination, address);
  request.route.rtm_family = family_of(address);
  request.route.rtm_dst_len = static_cast<std::uint8_t>(size * 8);
  request.attribute = {static_cast<std::uint16_t>(RTA_LENGTH(size)), RTA_DST};
  const auto found = ask_kernel<rtmsg>(rtnetlink, {NETLINK_ROUTE, RTM_GETROUTE, RTM_NEWROUTE},
                                       request, offsetof(Request, destination) + size);
  return found && found->rtm_type == RTN_LOCAL;
}

}  // namespace porpoise::sockets
