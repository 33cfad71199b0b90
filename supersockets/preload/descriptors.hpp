// Keeps the table true as the program makes, copies and closes descriptors.
// These are called outside a section, and do nothing when the library itself is the caller.
#pragma once

#include <functional>

#include "supersockets/preload/private_fd.hpp"
#include "supersockets/reason.hpp"

namespace porpoise::sockets {

enum class Birth : std::uint8_t { stream_socket, accepted_socket, datagram_socket, epoll_set };

/// Each passes on its `fd`, which may be an error.
int track(int fd, Birth birth);
int track_copy(int original, int fd);

/// Before the kernel closes it. False if it is one of ours, which the program does not have.
bool forget(int fd);

/// Whether it is worth trying again, because the library has given up its own descriptors.
bool relieve_shortage();

/// Returns what `make` does.
template <class Make>
int with_room(Make make) {
  const int fd = make();
  return fd < 0 && errno == EMFILE && relieve_shortage() ? make() : fd;
}

/// For dup2() and dup3(), which `copy` calls.
int copy_onto(int original, int target, const std::function<int()>& copy);

/// For close_range(), which `close_part` calls for the parts between our own descriptors.
int close_between(unsigned first, unsigned last,
                  const std::function<int(unsigned, unsigned)>& close_part);

/// Before the descriptor is used in a way that the rings cannot serve.
void keep_in_kernel(int fd, Reason reason);

}  // namespace porpoise::sockets
