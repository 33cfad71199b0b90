// libc's functions that read from a socket.
#include "supersockets/preload/calls/stand_ins.hpp"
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

}  // namespace

STAND_IN(ssize_t, read, (int fd, void* buffer, size_t size)) {
  const iovec piece{buffer, size};
  return transfer(fd, {Errand::read, {&piece, 1}}, [&] { return next_read(fd, buffer, size); });
}
SAME_AS(read, __read);

STAND_IN(ssize_t, readv, (int fd, const iovec* pieces, int count)) {
  return transfer(fd, {Errand::read, {pieces, static_cast<unsigned>(count)}},
                  [&] { return next_readv(fd, pieces, count); });
}

STAND_IN(ssize_t, preadv2, (int fd, const iovec* pieces, int count, off_t offset, int flags)) {
  const auto in_kernel = [&] { return next_preadv2(fd, pieces, count, offset, flags); };
  if (offset != -1) {
    return in_kernel();
  }
  if ((flags & ~RWF_NOWAIT) != 0) {
    keep_on_tcp(fd, Reason::option);
  }
  const Request request{
      Errand::read, {pieces, static_cast<unsigned>(count)}, flags != 0 ? MSG_DONTWAIT : 0};
  return transfer(fd, request, in_kernel);
}
SAME_AS(preadv2, preadv64v2);

STAND_IN(ssize_t, recv, (int fd, void* buffer, size_t size, int flags)) {
  const iovec piece{buffer, size};
  return transfer(fd, receiving({&piece, 1}, flags),
                  [&] { return next_recv(fd, buffer, size, flags); });
}
SAME_AS(recv, __recv);

STAND_IN(ssize_t, recvfrom,
         (int fd, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* from_size)) {
  const iovec piece{buffer, size};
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
  return transfer(fd, receiving({header->msg_iov, header->msg_iovlen}, flags), in_kernel, [&] {
    header->msg_namelen = header->msg_name != nullptr ? 0 : header->msg_namelen;
    header->msg_controllen = 0;
    header->msg_flags = flags & MSG_CMSG_CLOEXEC;
  });
}

STAND_IN(int, recvmmsg, (int fd, mmsghdr* all, unsigned count, int flags, timespec* timeout)) {
  if (!is_tracked(fd) || all == nullptr) {
    return next_recvmmsg(fd, all, count, flags, timeout);
  }
  const Time deadline = timeout != nullptr ? deadline_after(to_duration(*timeout)) : Time::max();
  int done = 0;
  for (mmsghdr& each : std::span(all, std::min<unsigned>(count, IOV_MAX))) {
    const int waiting = done != 0 && (flags & MSG_WAITFORONE) != 0 ? MSG_DONTWAIT : 0;
    const ssize_t size = done == 0 || !has_error_pending(fd)
                             ? our_recvmsg(fd, &each.msg_hdr, (flags & ~MSG_WAITFORONE) | waiting)
                             : -1;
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
