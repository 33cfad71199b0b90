// libc's functions that read from a socket.
#include "supersockets/preload/calls/stand_ins.hpp"
#include "supersockets/preload/datagram_calls.hpp"
#include "supersockets/preload/descriptors.hpp"
#include "supersockets/preload/transfer.hpp"

namespace porpoise::sockets {
namespace {

Request receiving(std::span<const iovec> pieces, int flags) {
  return {.direction = Errand::read, .pieces = pieces, .flags = flags, .waits_if_empty = true};
}

bool has_error_pending(int fd) {
  pollfd entry{.fd = fd, .events = 0, .revents = 0};
  return ::poll(&entry, 1, 0) > 0 && (entry.revents & POLLERR) != 0;
}

constinit Next<std::remove_pointer_t<udp::Receive>> kernel_recvmsg("recvmsg");
[[gnu::constructor]] void resolve_kernel_recvmsg() { kernel_recvmsg.resolve(); }

ssize_t receive_unnamed(int fd, std::span<const iovec> pieces, int flags) {
  msghdr header = message_of(pieces);
  return receive_datagram(fd, header, flags, kernel_recvmsg.get());
}

/// Serves read() and its like, which take no datagram if they have no room.
template <class InKernel>
ssize_t read_pieces(int fd, const Request& request, InKernel in_kernel) {
  if (!is_datagram(fd)) [[likely]] {
    return transfer(fd, request, in_kernel);
  }
  const Extent extent = extent_of(request.pieces);
  return extent.is_valid && extent.size != 0 ? receive_unnamed(fd, request.pieces, request.flags)
                                             : in_kernel();
}

}  // namespace

STAND_IN(ssize_t, read, (int fd, void* buffer, size_t size)) {
  const iovec piece{buffer, size};
  return read_pieces(fd, {Errand::read, {&piece, 1}}, [&] { return next_read(fd, buffer, size); });
}
SAME_AS(read, __read);

STAND_IN(ssize_t, readv, (int fd, const iovec* pieces, int count)) {
  return read_pieces(fd, {Errand::read, {pieces, static_cast<unsigned>(count)}},
                     [&] { return next_readv(fd, pieces, count); });
}

STAND_IN(ssize_t, preadv2, (int fd, const iovec* pieces, int count, off_t offset, int flags)) {
  const auto in_kernel = [&] { return next_preadv2(fd, pieces, count, offset, flags); };
  if (offset != -1) {
    return in_kernel();
  }
  if ((flags & ~RWF_NOWAIT) != 0) {
    keep_in_kernel(fd, Reason::option);
  }
  const Request request{
      Errand::read, {pieces, static_cast<unsigned>(count)}, flags != 0 ? MSG_DONTWAIT : 0};
  return read_pieces(fd, request, in_kernel);
}
SAME_AS(preadv2, preadv64v2);

STAND_IN(ssize_t, recv, (int fd, void* buffer, size_t size, int flags)) {
  const iovec piece{buffer, size};
  if (is_datagram(fd)) {
    return receive_unnamed(fd, {&piece, 1}, flags);
  }
  return transfer(fd, receiving({&piece, 1}, flags),
                  [&] { return next_recv(fd, buffer, size, flags); });
}
SAME_AS(recv, __recv);

STAND_IN(ssize_t, recvfrom,
         (int fd, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* from_size)) {
  const iovec piece{buffer, size};
  if (is_datagram(fd) && (from == nullptr || from_size != nullptr)) {
    msghdr header = message_of({&piece, 1}, from, from != nullptr ? *from_size : 0);
    const ssize_t result = receive_datagram(fd, header, flags, kernel_recvmsg.get());
    if (result >= 0 && from != nullptr) {
      *from_size = header.msg_namelen;
    }
    return result;
  }
  return transfer(
      fd, receiving({&piece, 1}, flags),
      [&] { return next_recvfrom(fd, buffer, size, flags, from, from_size); },
      [&] {
        if (from != nullptr && from_size != nullptr) {
          *from_size = 0;
        }
      });
}

STAND_IN(ssize_t, recvmsg, (int fd, msghdr* header, int flags)) {
  const auto in_kernel = [&] { return next_recvmsg(fd, header, flags); };
  if (!is_tracked(fd) || header == nullptr) {
    return in_kernel();
  }
  if (is_datagram(fd)) {
    return receive_datagram(fd, *header, flags, next_recvmsg.get());
  }
  return transfer(fd, receiving({header->msg_iov, header->msg_iovlen}, flags), in_kernel, [&] {
    header->msg_namelen = header->msg_name != nullptr ? 0 : header->msg_namelen;
    header->msg_controllen = 0;
    header->msg_flags = flags & MSG_CMSG_CLOEXEC;
  });
}

/// An error after the first message is left for the next call.
static ssize_t receive_one_of_many(int fd, msghdr& header, int flags, bool is_follow_up) {
  if (is_datagram(fd)) {
    return receive_datagram(fd, header, flags, next_recvmsg.get(), is_follow_up);
  }
  return is_follow_up && has_error_pending(fd) ? -1 : our_recvmsg(fd, &header, flags);
}

STAND_IN(int, recvmmsg, (int fd, mmsghdr* all, unsigned count, int flags, timespec* timeout)) {
  const auto in_kernel = [&] { return next_recvmmsg(fd, all, count, flags, timeout); };
  if (!is_tracked(fd) || all == nullptr || count == 0) {
    return in_kernel();
  }
  if (const auto result = is_datagram(fd)
                              ? receive_batch_in_kernel(fd, {all, count}, std::ref(in_kernel))
                              : std::nullopt) {
    return *result;
  }
  const Time deadline = timeout != nullptr ? deadline_after(to_duration(*timeout)) : Time::max();
  int done = 0;
  for (mmsghdr& each : std::span(all, std::min<unsigned>(count, IOV_MAX))) {
    const int waiting = done != 0 && (flags & MSG_WAITFORONE) != 0 ? MSG_DONTWAIT : 0;
    const ssize_t size =
        receive_one_of_many(fd, each.msg_hdr, (flags & ~MSG_WAITFORONE) | waiting, done != 0);
    if (size < 0) {
      return done != 0 ? done : -1;
    }
    each.msg_len = static_cast<unsigned>(size);
    ++done;
    if (timeout != nullptr) {
      *timeout = to_timespec(std::max(deadline - Clock::now(), Duration::zero()));
      if (to_duration(*timeout) == Duration::zero()) {
        break;
      }
    }
  }
  return done;
}

NEW_ENTRY(ssize_t, __read_chk, (int fd, void* buffer, size_t size, size_t room)) {
  require_fit(size, room);
  return our_read(fd, buffer, size);
}

NEW_ENTRY(ssize_t, __recv_chk, (int fd, void* buffer, size_t size, size_t room, int flags)) {
  require_fit(size, room);
  return our_recv(fd, buffer, size, flags);
}

NEW_ENTRY(ssize_t, __recvfrom_chk,
          (int fd, void* buffer, size_t size, size_t room, int flags, sockaddr* from,
           socklen_t* from_size)) {
  require_fit(size, room);
  return our_recvfrom(fd, buffer, size, flags, from, from_size);
}

}  // namespace porpoise::sockets
