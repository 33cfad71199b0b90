#include "sisci/fabric/eth/udp_carrier.hpp"

#include <netinet/udp.h>
#include <sys/syscall.h>

#include <algorithm>

namespace porpoise::fabric::eth {
namespace {

std::size_t length_of_run(std::span<const Batch::Entry> frames) {
  std::size_t length = 1;
  while (length < frames.size() && frames[length - 1].size == frames[0].size &&
         frames[length].size <= frames[0].size) {
    ++length;
  }
  return length;
}

}  // namespace

Result<std::unique_ptr<UdpCarrier>> UdpCarrier::open(os::SharedFd socket, const IpAddress& address,
                                                     std::uint16_t port) {
  auto carrier = std::make_unique<UdpCarrier>(std::move(socket));
  const int fd = carrier->descriptor();
  SocketAddress own(carrier->family_, address, port);
  socklen_t size = own.size();
  if (::bind(fd, own.get(), size) != 0 || ::getsockname(fd, own.get(), &size) != 0) {
    return fail_errno(errno, "bind {} for the eth fabric",
                      port != 0 ? fmt::format("UDP port {}", port) : "a UDP port");
  }
  carrier->port_ = own.port();
  // Both are only for speed, or for a narrower link along the way, which then fragments.
  set_option(fd, IPPROTO_UDP, UDP_GRO, 1);
  set_option<int>(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT);
  return carrier;
}

UdpCarrier::UdpCarrier(os::SharedFd socket)
    : socket_(std::move(socket)),
      family_(socket_option<int>(descriptor(), SO_DOMAIN)),
      buffer_bytes_(socket_option<unsigned>(descriptor(), SO_RCVBUF)) {}

std::size_t UdpCarrier::send(const IpAddress& address, std::uint16_t port,
                             const Batch& batch) noexcept {
  SocketAddress to(family_, address, port);
  Frames left = batch.frames();
  while (!left.empty()) {
    const Frames run = left.first(can_segment_ ? length_of_run(left) : 1);
    if (send_run(to, run)) {
      left = left.subspan(run.size());
    } else if (run.size() > 1 && (errno == EIO || errno == EINVAL || errno == EMSGSIZE)) {
      can_segment_ = false;  // The device cannot, or the route is narrower than the frames.
    } else {
      break;
    }
  }
  return left.size();
}

bool UdpCarrier::send_run(SocketAddress& to, Frames run) const noexcept {
  iovec* const first = run.front().parts.data();
  const auto parts = static_cast<std::size_t>(&run.back().parts.back() + 1 - first);
  if (parts == 1) {
    return ::syscall(SYS_sendto, descriptor(), first->iov_base, first->iov_len, MSG_DONTWAIT,
                     to.get(), to.size()) >= 0;
  }
  const auto size = static_cast<std::uint16_t>(run.front().size);
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof size)> control{};
  msghdr message{};
  message.msg_name = to.get();
  message.msg_namelen = to.size();
  message.msg_iov = first;
  message.msg_iovlen = parts;
  if (run.size() > 1) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* const segment = CMSG_FIRSTHDR(&message);
    segment->cmsg_len = CMSG_LEN(sizeof size);
    segment->cmsg_level = IPPROTO_UDP;
    segment->cmsg_type = UDP_SEGMENT;
    std::memcpy(CMSG_DATA(segment), &size, sizeof size);
  }
  return ::syscall(SYS_sendmsg, descriptor(), &message, MSG_DONTWAIT) >= 0;
}

std::optional<ConstBytes> UdpCarrier::receive(SocketAddress* from) noexcept {
  socklen_t from_size = sizeof *from;
  const long size =
      ::syscall(SYS_recvfrom, descriptor(), buffer_.data(), buffer_.size(), MSG_DONTWAIT,
                from != nullptr ? from->get() : nullptr, from != nullptr ? &from_size : nullptr);
  return size >= 0 ? std::optional(ConstBytes(buffer_).first(static_cast<std::size_t>(size)))
                   : std::nullopt;
}

std::size_t UdpCarrier::capacity(std::size_t frame_size) const noexcept {
  // The kernel charges a datagram's whole allocation, which is rounded up to a power of two.
  return buffer_bytes_ / (std::bit_ceil(frame_size + 512) + 256);
}

}  // namespace porpoise::fabric::eth
