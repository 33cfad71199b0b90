#include "supersockets/preload/transfer.hpp"

#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/process.hpp"

namespace porpoise::sockets {
namespace {

Extent extent_of(const Request& request) {
  return request.file != nullptr ? Extent{.size = std::min(request.file->size, kLargestCall)}
                                 : sockets::extent_of(request.pieces);
}

/// Puts the socket on TCP if the flags ask for what only the kernel can do.
/// Returns whether the call is the kernel's in any case.
bool yield_to_flags(StreamSocket& socket, const Request& request) {
  if (request.direction == Errand::write) {
    if ((request.flags & (MSG_OOB | MSG_ZEROCOPY | MSG_FASTOPEN)) != 0) {
      socket.pin((request.flags & MSG_OOB) != 0 ? Reason::urgent_data : Reason::option);
      return true;
    }
    return false;
  }
  // Such a peek would have to see past the end of what TCP holds, or of the ring.
  if ((request.flags & MSG_PEEK) != 0 && (request.flags & MSG_WAITALL) != 0) {
    socket.demote(Reason::option);
    return true;
  }
  if ((request.flags & MSG_PEEK) != 0 && socket.incoming() == Way::either &&
      socket.unread_in_ring() != 0 && socket.incoming() == Way::either) {
    socket.demote(Reason::option);
  }
  return (request.flags & (MSG_OOB | MSG_ERRQUEUE)) != 0;
}

long serve_locked(StreamSocket& socket, const Request& request) {
  constexpr int kEverydayFlags = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE;
  socket.tend();
  if ((request.flags & ~kEverydayFlags) != 0 && yield_to_flags(socket, request)) [[unlikely]] {
    return kAskKernel;
  }
  const Extent extent = extent_of(request);
  if (!extent.is_valid || (extent.size == 0 && !request.waits_if_empty)) [[unlikely]] {
    return kAskKernel;
  }
  if (!socket.is_attended()) {
    // One call may be all the traffic that there is, and in the kernel it could not change over.
    const bool is_bulk = extent.size >= 4 * kRingBytes && request.file == nullptr &&
                         (request.direction == Errand::write || (request.flags & MSG_WAITALL) != 0);
    if (!is_bulk || !socket.expect_bulk()) {
      return kAskKernel;
    }
  }
  const bool discards = request.direction == Errand::read && (request.flags & MSG_TRUNC) != 0;
  if (extent.has_null && !discards) [[unlikely]] {
    socket.demote(Reason::option);
    return kAskKernel;
  }
  return request.direction == Errand::read ? receive_attended(socket, request, extent.size)
                                           : send_attended(socket, request, extent.size);
}

}  // namespace

long serve(int fd, const Request& request, KernelErrand& errand) {
  heed_cancellation();
  const Section section;
  if (pin_if_borrowed(fd)) {
    return kAskKernel;
  }
  attend();
  long result = kAskKernel;
  if (const Use<StreamSocket> socket(fd); socket) [[likely]] {
    result = serve_locked(*socket, request);
    if (result == kAskKernel) {
      errand = KernelErrand(*socket, request.direction);
    }
  }
  if (result == -EAGAIN || (result == kAskKernel && broker->descriptor() >= 0)) {
    check_on_broker_now_and_then();
  }
  return result;
}

}  // namespace porpoise::sockets
