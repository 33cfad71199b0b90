#include "supersockets/preload/datagram_calls.hpp"

#include "supersockets/preload/process.hpp"

namespace porpoise::sockets {
namespace {

/// Runs `act` on the socket in a section, after whatever is due. Returns what it does.
template <class Act>
[[gnu::always_inline]] inline long with_datagram_socket(int fd, Act act) {
  heed_cancellation();
  const Section section;
  if (pin_if_borrowed(fd)) {
    return kAskKernel;
  }
  if (broker->descriptor() >= 0) {
    check_on_broker_now_and_then();
  }
  attend();
  const Use<DatagramSocket> socket(fd);
  if (!socket) [[unlikely]] {
    return kAskKernel;
  }
  socket->tend();
  return act(*socket);
}

void note_received(int fd, const void* name, socklen_t size, int datagrams) {
  if (const auto peer = udp::endpoint_in(name, size)) {
    in_section([&] {
      const Use<DatagramSocket> socket(fd);
      for (int left = socket && !self.maybe_borrowed ? datagrams : 0; left > 0; --left) {
        socket->note_traffic(Role::receiver, *peer);
      }
    });
  }
}

}  // namespace

ssize_t receive_datagram(int fd, msghdr& header, int flags, udp::Receive in_kernel,
                         bool is_follow_up) {
  if ((flags & MSG_ERRQUEUE) != 0 || (header.msg_name != nullptr && header.msg_namelen > INT_MAX))
      [[unlikely]] {
    return in_kernel(fd, &header, flags);
  }
  for (;;) {
    KernelErrand errand;
    const long result = with_datagram_socket(fd, [&](DatagramSocket& socket) {
      const long got =
          socket.is_attended() ? socket.receive(header, flags, is_follow_up) : kAskKernel;
      if (got == kAskKernel) {
        errand = KernelErrand(socket, Errand::read);
      }
      return got;
    });
    if (result == kAskKernel) {
      udp::SourceName source;
      const ssize_t size = udp::receive_named(in_kernel, fd, header, flags, source);
      if (size >= 0 && (flags & MSG_PEEK) == 0) {
        note_received(fd, &source.name, source.size, 1);
      }
      return size;
    }
    if (result != kStartAgain) [[likely]] {
      return to_libc(result);
    }
  }
}

std::optional<int> receive_batch_in_kernel(int fd, std::span<mmsghdr> all,
                                           const std::function<int()>& in_kernel) {
  KernelErrand errand;
  const long way = with_datagram_socket(fd, [&](DatagramSocket& socket) {
    if (socket.is_attended()) {
      return 0L;
    }
    errand = KernelErrand(socket, Errand::read);
    return kAskKernel;
  });
  if (way != kAskKernel) {
    return std::nullopt;
  }
  // The first sender stands for all, so a program that asks for no names need lend only one place.
  msghdr& first = all.front().msg_hdr;
  udp::SourceName source;
  const auto [name, name_size] = std::pair(first.msg_name, first.msg_namelen);
  std::tie(first.msg_name, first.msg_namelen) = std::pair(&source.name, source.size);
  const auto restore = [&, name = name, name_size = name_size](msghdr* header) {
    source.size = header->msg_namelen;
    std::tie(header->msg_name, header->msg_namelen) = std::pair(name, name_size);
  };
  std::unique_ptr<msghdr, decltype(restore)> lent(&first, restore);
  const int count = in_kernel();
  lent.reset();
  if (count > 0) {
    source.put_in(first);
    note_received(fd, &source.name, source.size, std::min<int>(count, Flows::kPerSighting));
  }
  return count;
}

long serve_sending(int fd, const msghdr& header, int flags) {
  long result = kStartAgain;
  while (result == kStartAgain) {
    result = with_datagram_socket(fd, [&](auto& socket) { return socket.send(header, flags); });
  }
  return result;
}

void note_refusal(int fd) {
  in_section([fd] {
    if (const SocketUse socket(fd); socket) {
      socket->note_refusal();
    }
  });
}

bool leaves_batch_to_kernel(int fd, std::span<const mmsghdr> all, int flags) {
  return kAskKernel == with_datagram_socket(fd, [&](DatagramSocket& socket) {
           if (!socket.leaves_sending_to_kernel() || (flags & MSG_MORE) != 0) {
             return 0L;
           }
           for (const mmsghdr& each : all) {
             if (const auto peer = socket.destination_of(each.msg_hdr)) {
               socket.note_traffic(Role::sender, *peer);
             }
           }
           return kAskKernel;
         });
}

}  // namespace porpoise::sockets
