// Every form of read and write on a TCP socket.
#pragma once

#include <sys/socket.h>

#include "supersockets/preload/buffers.hpp"
#include "supersockets/preload/stream_socket.hpp"

namespace porpoise::sockets {

struct FileRange {
  int fd;
  off_t* offset;  ///< Null for the file's own.
  std::size_t size;
};

struct Request {
  Errand direction;
  std::span<const iovec> pieces{};
  int flags = 0;
  const FileRange* file = nullptr;  ///< For sendfile(), in place of `pieces`.
  bool waits_if_empty = false;      ///< A recv() of no bytes waits for some; a read() does not.
};

/// Returns a count, -errno, kAskKernel or kStartAgain. With kAskKernel it may have begun `errand`.
long serve(int fd, const Request& request, KernelErrand& errand);

/// What serve() does with an attended socket, which it has locked: over the rings, over TCP, or
/// some over each. The kernel is asked only in ways that do not block, so they can change at any
/// byte.
long receive_attended(StreamSocket& socket, const Request& request, std::size_t size);
long send_attended(StreamSocket& socket, const Request& request, std::size_t size);

/// Returns what libc would. `in_kernel` makes the program's own call, and `on_served` does what
/// the kernel would have done besides moving bytes.
template <class InKernel, class OnServed>
ssize_t transfer(int fd, const Request& request, InKernel in_kernel, OnServed on_served) {
  while (is_tracked<StreamSocket>(fd)) {
    KernelErrand errand;
    const long result = serve(fd, request, errand);
    if (result == kAskKernel) {
      const ssize_t moved = in_kernel();
      const bool counts = moved > 0 && (request.flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) == 0;
      errand.moved = counts ? static_cast<std::size_t>(moved) : 0;
      return moved;
    }
    if (result != kStartAgain) [[likely]] {
      if (result >= 0) {
        on_served();
      }
      return to_libc(result);
    }
  }
  return in_kernel();
}

template <class InKernel>
ssize_t transfer(int fd, const Request& request, InKernel in_kernel) {
  return transfer(fd, request, in_kernel, [] {});
}

}  // namespace porpoise::sockets
