#include "supersockets/stream/tcp.hpp"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <climits>

namespace porpoise::sockets::tcp {
namespace {

// <netinet/tcp.h> has these, but its tcp_info lacks the byte counts.
enum State : std::uint8_t {
  established = 1,
  syn_sent = 2,
  syn_received = 3,
  closed = 7,
  close_wait = 8
};

tcp_info info_of(int socket) {
  return option<tcp_info>(socket, IPPROTO_TCP, TCP_INFO).value_or(tcp_info{});
}

std::size_t queue_size(int socket, unsigned long request) {
  int size = 0;
  return ::ioctl(socket, request, &size) == 0 ? static_cast<std::size_t>(size) : 0;
}

/// Lifts the limits on what a socket queues, and then gives it back as it was.
class RoomyBuffer {
 public:
  explicit RoomyBuffer(int socket)
      : socket_(socket),
        locks_(option<int>(socket, SOL_SOCKET, SO_BUF_LOCK)),
        size_(option<int>(socket, SOL_SOCKET, SO_SNDBUF).value_or(0)),
        unsent_limit_(option<int>(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT).value_or(0)) {
    set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, INT_MAX);
    // Without SO_BUF_LOCK, setting the size would end its tuning for good.
    if (locks_) {
      const auto held = static_cast<int>(queued(socket));
      set_size(std::max(size_ / 2, held + static_cast<int>(kRingBytes)));
    }
  }
  RoomyBuffer(const RoomyBuffer&) = delete;
  RoomyBuffer& operator=(const RoomyBuffer&) = delete;

  ~RoomyBuffer() {
    set_option(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, unsent_limit_);
    if (locks_) {
      set_size(size_ / 2);
      set_option(socket_, SOL_SOCKET, SO_BUF_LOCK, *locks_);
    }
  }

 private:
  void set_size(int bytes) const {
    if (!set_option(socket_, SOL_SOCKET, SO_SNDBUFFORCE, bytes)) {
      set_option(socket_, SOL_SOCKET, SO_SNDBUF, bytes);
    }
  }

  int socket_;
  std::optional<int> locks_;
  int size_;
  int unsent_limit_;
};

/// The kernel doubles a buffer's size, to allow for its own bookkeeping.
std::size_t payload_room(int socket) {
  return static_cast<std::size_t>(option<int>(socket, SOL_SOCKET, SO_SNDBUF).value_or(0)) / 2;
}

long send_now(int socket, const Stretch& bytes) {
  std::array pieces{iovec{bytes.first.data(), bytes.first.size()},
                    iovec{bytes.second.data(), bytes.second.size()}};
  msghdr header{};
  header.msg_iov = pieces.data();
  header.msg_iovlen = pieces.size();
  const long sent = ::sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
  return sent >= 0 ? sent : -errno;
}

/// Setting TCP_NODELAY sends what Nagle's rule or a cork holds back.
void hurry(int socket) {
  const int no_delay = option<int>(socket, IPPROTO_TCP, TCP_NODELAY).value_or(1);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, no_delay);
}

}  // namespace

Phase phase(int socket) noexcept {
  if (option<int>(socket, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_TCP) {
    return Phase::not_tcp;
  }
  switch (info_of(socket).tcpi_state) {
    case 0:
      return Phase::not_tcp;
    case established:
      return Phase::established;
    case syn_sent:
    case syn_received:
      return Phase::connecting;
    case closed:
      return Phase::closed;
    default:
      return Phase::half_closed;
  }
}

std::uint64_t cookie(int socket) noexcept {
  return option<std::uint64_t>(socket, SOL_SOCKET, SO_COOKIE).value_or(0);
}

std::uint64_t written(int socket) noexcept {
  // An acknowledgement between the two questions would be counted twice or never.
  for (std::uint64_t acknowledged = info_of(socket).tcpi_bytes_acked;;) {
    const std::size_t held = queued(socket);
    const std::uint64_t before = std::exchange(acknowledged, info_of(socket).tcpi_bytes_acked);
    if (before == acknowledged) {
      return acknowledged + held;
    }
  }
}

std::uint64_t arrived(int socket) noexcept {
  const tcp_info info = info_of(socket);
  const bool had_fin = info.tcpi_state == close_wait;
  return info.tcpi_bytes_received - (had_fin ? 1 : 0);
}

std::uint64_t taken(int socket) noexcept {
  for (std::uint64_t all = arrived(socket);;) {
    const std::size_t held = unread(socket);
    if (const std::uint64_t before = std::exchange(all, arrived(socket)); before == all) {
      return all - held;
    }
  }
}

std::size_t unread(int socket) noexcept { return queue_size(socket, SIOCINQ); }
std::size_t queued(int socket) noexcept { return queue_size(socket, SIOCOUTQ); }

std::size_t replay_capacity(int socket) noexcept {
  const std::size_t usual = payload_room(socket);
  const int locks = option<int>(socket, SOL_SOCKET, SO_BUF_LOCK).value_or(SOCK_SNDBUF_LOCK);
  // A program that has chosen the size expects to be held back at about that.
  if (usual >= kRingBytes || (locks & SOCK_SNDBUF_LOCK) != 0) {
    return usual;
  }
  const RoomyBuffer roomy(socket);
  return payload_room(socket);
}

long push(int socket, const Stretch& bytes) noexcept {
  long sent = send_now(socket, bytes);
  if (sent == -EAGAIN) {
    const RoomyBuffer roomy(socket);
    sent = send_now(socket, bytes);
  }
  hurry(socket);
  return sent;
}

void reset_on_close(int socket, bool on) noexcept {
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = on ? 1 : 0, .l_linger = 0});
}

bool resets_on_close(int socket) noexcept {
  const linger lingering = option<linger>(socket, SOL_SOCKET, SO_LINGER).value_or(linger{});
  return lingering.l_onoff != 0 && lingering.l_linger == 0;
}

void reset(int socket) noexcept {
  const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
  std::ignore = ::connect(socket, &nowhere, sizeof nowhere);
}

}  // namespace porpoise::sockets::tcp
