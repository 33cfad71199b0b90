// Every form of read and write on a UDP socket. These return what libc would.
#pragma once

#include "supersockets/preload/datagram_socket.hpp"

namespace porpoise::sockets {

inline bool is_datagram(int fd) noexcept { return is_tracked<DatagramSocket>(fd); }

inline msghdr message_of(std::span<const iovec> pieces, const void* name = nullptr,
                         socklen_t name_size = 0) noexcept {
  msghdr header{};
  header.msg_name = const_cast<void*>(name);
  header.msg_namelen = name_size;
  header.msg_iov = const_cast<iovec*>(pieces.data());
  header.msg_iovlen = pieces.size();
  return header;
}

/// `in_kernel` is libc's recvmsg(). With `is_follow_up`, an error is left for the next call.
ssize_t receive_datagram(int fd, msghdr& header, int flags, udp::Receive in_kernel,
                         bool is_follow_up = false);

/// Empty if the datagrams must be received one by one. `in_kernel` makes the program's own call.
std::optional<int> receive_batch_in_kernel(int fd, std::span<mmsghdr> all,
                                           const std::function<int()>& in_kernel);

/// Returns a count, -errno or kAskKernel.
long serve_sending(int fd, const msghdr& header, int flags);
/// The kernel has had no room, so an edge-triggered waiter is owed an event.
void note_refusal(int fd);

template <class InKernel>
ssize_t send_datagram(int fd, const msghdr& header, int flags, InKernel in_kernel) {
  if (const long result = serve_sending(fd, header, flags); result != kAskKernel) {
    return to_libc(result);
  }
  const ssize_t sent = in_kernel();
  if (sent < 0 && errno == EAGAIN) {
    note_refusal(fd);
  }
  return sent;
}

/// Whether the kernel may send them all in one call.
bool leaves_batch_to_kernel(int fd, std::span<const mmsghdr> all, int flags);

}  // namespace porpoise::sockets
