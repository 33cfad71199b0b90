// libc's functions that write to a socket.
#include <cstring>
#include <numeric>

#include "supersockets/preload/calls/stand_ins.hpp"
#include "supersockets/preload/datagram_calls.hpp"
#include "supersockets/preload/descriptors.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/transfer.hpp"

namespace porpoise::sockets {
namespace {

/// Whoever gets a socket or a set from us knows nothing of its rings.
void pin_passed_descriptors(const msghdr& header) {
  auto* message = const_cast<msghdr*>(&header);
  const auto* const end =
      static_cast<const unsigned char*>(header.msg_control) + header.msg_controllen;
  for (cmsghdr* part = CMSG_FIRSTHDR(message); part != nullptr; part = CMSG_NXTHDR(message, part)) {
    const bool has_rights = part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS;
    for (std::size_t at = 0; has_rights && CMSG_LEN(at + sizeof(int)) <= part->cmsg_len &&
                             CMSG_DATA(part) + at + sizeof(int) <= end;
         at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      pin_socket(fd, Reason::passed_on);
      expose_set(fd);
    }
  }
}

void note_control_data(int fd, const msghdr& header) {
  if (header.msg_control != nullptr && header.msg_controllen != 0 && table.end() != 0) {
    in_section([&] {
      pin_passed_descriptors(header);
      pin_socket(fd, Reason::option);
    });
  }
}

std::size_t size_of(const msghdr& header) {
  return std::accumulate(header.msg_iov, header.msg_iov + header.msg_iovlen, std::size_t{0},
                         [](std::size_t sum, const iovec& piece) { return sum + piece.iov_len; });
}

template <class InKernel>
ssize_t write_pieces(int fd, const Request& request, InKernel in_kernel, const void* to = nullptr,
                     socklen_t to_size = 0) {
  return is_datagram(fd)
             ? send_datagram(fd, message_of(request.pieces, to, to_size), request.flags, in_kernel)
             : transfer(fd, request, in_kernel);
}

/// Unlike the other calls, writev() sends no empty datagram.
template <class InKernel>
ssize_t write_vector(int fd, const Request& request, InKernel in_kernel) {
  return is_datagram(fd) && extent_of(request.pieces).size == 0
             ? in_kernel()
             : write_pieces(fd, request, in_kernel);
}

}  // namespace

STAND_IN(ssize_t, write, (int fd, const void* buffer, size_t size)) {
  const iovec piece{const_cast<void*>(buffer), size};
  return write_pieces(fd, {Errand::write, {&piece, 1}},
                      [&] { return next_write(fd, buffer, size); });
}
SAME_AS(write, __write);

STAND_IN(ssize_t, writev, (int fd, const iovec* pieces, int count)) {
  return write_vector(fd, {Errand::write, {pieces, static_cast<unsigned>(count)}},
                      [&] { return next_writev(fd, pieces, count); });
}

STAND_IN(ssize_t, pwritev2, (int fd, const iovec* pieces, int count, off_t offset, int flags)) {
  const auto in_kernel = [&] { return next_pwritev2(fd, pieces, count, offset, flags); };
  if (offset != -1) {
    return in_kernel();
  }
  if ((flags & ~RWF_NOWAIT) != 0) {
    keep_in_kernel(fd, Reason::option);
  }
  const Request request{
      Errand::write, {pieces, static_cast<unsigned>(count)}, flags != 0 ? MSG_DONTWAIT : 0};
  return write_vector(fd, request, in_kernel);
}
SAME_AS(pwritev2, pwritev64v2);

STAND_IN(ssize_t, send, (int fd, const void* buffer, size_t size, int flags)) {
  const iovec piece{const_cast<void*>(buffer), size};
  return write_pieces(fd, {Errand::write, {&piece, 1}, flags},
                      [&] { return next_send(fd, buffer, size, flags); });
}
SAME_AS(send, __send);

STAND_IN(ssize_t, sendto,
         (int fd, const void* buffer, size_t size, int flags, const sockaddr* to,
          socklen_t to_size)) {
  const iovec piece{const_cast<void*>(buffer), size};
  return write_pieces(
      fd, {Errand::write, {&piece, 1}, flags},
      [&] { return next_sendto(fd, buffer, size, flags, to, to_size); }, to, to_size);
}

STAND_IN(ssize_t, sendmsg, (int fd, const msghdr* header, int flags)) {
  const auto in_kernel = [&] { return next_sendmsg(fd, header, flags); };
  if (header == nullptr || table.end() == 0) {
    return in_kernel();
  }
  note_control_data(fd, *header);
  return write_pieces(fd, {Errand::write, {header->msg_iov, header->msg_iovlen}, flags}, in_kernel,
                      header->msg_name, header->msg_namelen);
}

STAND_IN(int, sendmmsg, (int fd, mmsghdr* first, unsigned count, int flags)) {
  const std::span all(first, first != nullptr ? std::min<unsigned>(count, IOV_MAX) : 0);
  if (!is_tracked(fd) || all.empty() ||
      (is_datagram(fd) && leaves_batch_to_kernel(fd, all, flags))) {
    for (const mmsghdr& each : all) {
      note_control_data(fd, each.msg_hdr);
    }
    const int sent = next_sendmmsg(fd, first, count, flags);
    if (is_datagram(fd) && sent < static_cast<int>(all.size())) {
      note_refusal(fd);
    }
    return sent;
  }
  int done = 0;
  for (mmsghdr& each : all) {
    const ssize_t size = our_sendmsg(fd, &each.msg_hdr, flags);
    if (size < 0) {
      return done != 0 ? done : -1;
    }
    each.msg_len = static_cast<unsigned>(size);
    ++done;
    if (each.msg_len < size_of(each.msg_hdr)) {
      break;
    }
  }
  return done;
}

STAND_IN(ssize_t, sendfile, (int fd, int file, off_t* offset, size_t size)) {
  keep_in_kernel(file, Reason::spliced);
  keep_in_kernel(is_datagram(fd) ? fd : -1, Reason::spliced);
  const FileRange range{file, offset, size};
  return transfer(fd, {.direction = Errand::write, .file = &range},
                  [&] { return next_sendfile(fd, file, offset, size); });
}
SAME_AS(sendfile, sendfile64);

}  // namespace porpoise::sockets
