// libc's functions that make, connect, copy and close sockets.
#include <fcntl.h>
#include <linux/close_range.h>
#include <netinet/in.h>

#include "supersockets/preload/calls/stand_ins.hpp"
#include "supersockets/preload/descriptors.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/transfer.hpp"

namespace porpoise::sockets {

STAND_IN(int, socket, (int family, int type, int protocol)) {
  const int fd = with_room([&] { return next_socket(family, type, protocol); });
  const auto is = [&](int wanted_type, int wanted_protocol) {
    return (family == AF_INET || family == AF_INET6) &&
           (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == wanted_type &&
           (protocol == 0 || protocol == wanted_protocol);
  };
  if (is(SOCK_DGRAM, IPPROTO_UDP)) {
    return track(fd, Birth::datagram_socket);
  }
  return is(SOCK_STREAM, IPPROTO_TCP) ? track(fd, Birth::stream_socket) : fd;
}

// What kind of socket it is, we ask only once it has had traffic.
STAND_IN(int, accept, (int listener, sockaddr* from, socklen_t* from_size)) {
  return track(with_room([&] { return next_accept(listener, from, from_size); }),
               Birth::accepted_socket);
}

STAND_IN(int, accept4, (int listener, sockaddr* from, socklen_t* from_size, int flags)) {
  return track(with_room([&] { return next_accept4(listener, from, from_size, flags); }),
               Birth::accepted_socket);
}

STAND_IN(int, connect, (int fd, const sockaddr* to, socklen_t to_size)) {
  if (is_tracked<StreamSocket>(fd) && to != nullptr && to_size >= sizeof to->sa_family &&
      to->sa_family == AF_UNSPEC) {
    keep_in_kernel(fd, Reason::closed);
  }
  const int result = next_connect(fd, to, to_size);
  if (is_tracked(fd) && (result == 0 || errno == EINPROGRESS || errno == EINTR)) {
    in_section([fd] {
      if (const SocketUse socket(fd); socket && !(self.maybe_borrowed && is_borrowed())) {
        socket->note_dialled();
      }
    });
  }
  return result;
}
SAME_AS(connect, __connect);

STAND_IN(int, listen, (int fd, int backlog)) {
  const int result = next_listen(fd, backlog);
  if (result == 0 && is_tracked(fd)) {
    in_section([fd] {
      if (const SocketUse socket(fd); socket && !is_borrowed()) {
        socket->pin(Reason::not_tcp);
        socket->make_plain();
      }
    });
  }
  return result;
}

STAND_IN(int, shutdown, (int fd, int how)) {
  keep_in_kernel(fd, Reason::shut_down);
  return next_shutdown(fd, how);
}

STAND_IN(int, close, (int fd)) {
  return forget(fd) ? next_close(fd) : static_cast<int>(to_libc(-EBADF));
}
SAME_AS(close, __close);

STAND_IN(int, close_range, (unsigned first, unsigned last, int flags)) {
  const auto close_part = [&](unsigned from, unsigned to) {
    return next_close_range(from, to, flags);
  };
  const bool closes = (flags & ~static_cast<int>(CLOSE_RANGE_UNSHARE)) == 0 && first <= last;
  return closes ? close_between(first, last, std::ref(close_part)) : close_part(first, last);
}

STAND_IN(void, closefrom, (int first)) {
  // libc's ends the process if it cannot close them all, so it gets the part above ours.
  const auto close_part = [](unsigned from, unsigned to) {
    if (to == UINT_MAX) {
      next_closefrom.get()(static_cast<int>(from));
    } else if (next_close_range(from, to, 0) != 0) {
      for (unsigned fd = from; fd <= to; ++fd) {
        next_close(static_cast<int>(fd));
      }
    }
    return 0;
  };
  close_between(static_cast<unsigned>(std::max(first, 0)), UINT_MAX, std::ref(close_part));
}

STAND_IN(int, dup, (int fd)) {
  return track_copy(fd, with_room([&] { return next_dup(fd); }));
}

STAND_IN(int, dup2, (int fd, int target)) {
  const auto copy = [&] { return next_dup2(fd, target); };
  return copy_onto(fd, target, std::ref(copy));
}
SAME_AS(dup2, __dup2);

STAND_IN(int, dup3, (int fd, int target, int flags)) {
  const auto copy = [&] { return next_dup3(fd, target, flags); };
  return (flags & ~O_CLOEXEC) == 0 ? copy_onto(fd, target, std::ref(copy)) : copy();
}

}  // namespace porpoise::sockets
