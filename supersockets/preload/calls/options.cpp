// libc's functions that set and ask about a socket's options.
#include <fcntl.h>
#include <sys/ioctl.h>

#include <cstdarg>
#include <cstring>

#include "supersockets/preload/calls/stand_ins.hpp"
#include "supersockets/preload/datagram_calls.hpp"
#include "supersockets/preload/descriptors.hpp"
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/obstacles.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/transfer.hpp"

namespace porpoise::sockets {
namespace {

enum class Effect : std::uint8_t { none, on_blocking, needs_tcp };

/// Makes the change under the socket's lock, so that no offer comes between.
template <class Change>
int change_option(int fd, Effect effect, Change change) {
  if (effect == Effect::none || !is_tracked(fd)) {
    return change();
  }
  long result = 0;
  in_section([&] {
    const SocketUse socket(fd);
    const bool is_ours = socket && (!socket->is_engaged() || !is_borrowed());
    if (is_ours && effect == Effect::needs_tcp) {
      socket->demote(Reason::option);
    } else if (is_ours) {
      socket->note_use();
    }
    result = from_libc(change());
    if (is_ours && effect == Effect::on_blocking &&
        (socket->is_engaged() || socket->is_attended())) {
      socket->refresh_blocking();
    }
  });
  return static_cast<int>(to_libc(result));
}

Effect effect_of_option(int level, int name) {
  if (level == SOL_SOCKET && (name == SO_RCVTIMEO || name == SO_SNDTIMEO)) {
    return Effect::on_blocking;
  }
  return is_harmless_option(level, name) ? Effect::none : Effect::needs_tcp;
}

/// Passes on the kernel's `result`.
int note_datagram_option(int fd, int level, int name, int result) {
  in_section([&] {
    if (result == 0 && is_borrowed()) {
      pin_socket(fd, Reason::inherited);
    } else if (const Use<DatagramSocket> socket(fd); socket && result == 0) {
      socket->note_option(level, name);
    }
  });
  return result;
}

/// These functions take one more word or none, and libc too reads it in either case.
template <class Word>
Word next_word(va_list values) {
  return va_arg(values, Word);
}

}  // namespace

STAND_IN(int, setsockopt, (int fd, int level, int name, const void* value, socklen_t size)) {
  if (is_datagram(fd)) {
    return note_datagram_option(fd, level, name, next_setsockopt(fd, level, name, value, size));
  }
  if (is_hidden_option(level, name)) {
    keep_in_kernel(fd, Reason::option);
  }
  return change_option(fd, effect_of_option(level, name),
                       [&] { return next_setsockopt(fd, level, name, value, size); });
}

STAND_IN(int, getsockopt, (int fd, int level, int name, void* value, socklen_t* size)) {
  const auto ask = [&] { return next_getsockopt(fd, level, name, value, size); };
  if (is_hidden_option(level, name) && level == IPPROTO_TCP) {
    keep_in_kernel(fd, Reason::option);
  }
  if (level != SOL_SOCKET || name != SO_LINGER || !is_tracked<StreamSocket>(fd)) {
    return ask();
  }
  // Only a socket that does not linger gets a lease, which then sets it to.
  long result = 0;
  in_section([&] {
    const Use<StreamSocket> socket(fd);
    if (socket && !is_borrowed()) {
      socket->note_use();
    }
    result = from_libc(ask());
    if (result == 0 && socket && socket->lease()) {
      std::memset(value, 0, std::min<std::size_t>(*size, sizeof(linger::l_onoff)));
    }
  });
  return static_cast<int>(to_libc(result));
}

STAND_IN(int, fcntl, (int fd, int command, ...)) {
  va_list values;
  va_start(values, command);
  const auto word = next_word<unsigned long>(values);
  va_end(values);
  const auto call = [&] { return next_fcntl(fd, command, word); };
  if (self.inside || table.end() == 0) {
    return call();
  }
  if (PrivateFd::is_private(fd)) {
    return static_cast<int>(to_libc(-EBADF));
  }
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
    return track_copy(fd, with_room(call));
  }
  const Effect effect = (word & O_ASYNC) != 0 ? Effect::needs_tcp : Effect::on_blocking;
  return change_option(fd, command == F_SETFL ? effect : Effect::none, call);
}
SAME_AS(fcntl, fcntl64);
SAME_AS(fcntl, __fcntl);

STAND_IN(int, ioctl, (int fd, unsigned long request, ...)) {
  va_list values;
  va_start(values, request);
  void* const word = next_word<void*>(values);
  va_end(values);
  const auto call = [&] { return next_ioctl(fd, request, word); };
  if (request == FIONBIO || request == FIOASYNC) {
    return change_option(fd, request == FIONBIO ? Effect::on_blocking : Effect::needs_tcp, call);
  }
  if (request != FIONREAD || !is_tracked(fd) || word == nullptr) {
    return call();
  }
  std::optional<int> unread;
  in_section([&] {
    if (self.maybe_borrowed && is_borrowed()) {
      return;
    }
    attend();
    if (const SocketUse socket(fd); socket) {
      socket->tend();
      unread = socket->unread();
    }
  });
  return unread ? (std::memcpy(word, &*unread, sizeof(int)), 0) : call();
}

}  // namespace porpoise::sockets
