// Reading from an attended socket.
#include "supersockets/preload/progress.hpp"

namespace porpoise::sockets {
namespace {

/// Credit goes back after each, so that the writer need not wait for the whole of a large read.
constexpr std::size_t kReadPiece = std::size_t{32} << 10;
constexpr std::size_t kLargestKernelRead = std::size_t{1} << 20;

class Receiving : Progress {
 public:
  using Progress::Progress;

  long run() {
    Step step = take_step();
    if (step == Step::finished) [[likely]] {
      return result();
    }
    if (!may_block()) {
      return without_blocking();
    }
    const Time deadline = deadline_of(socket.blocking().receive_limit);
    while (step != Step::finished) {
      step = step == Step::moved ? take_step() : wait_for_bytes(deadline);
      step = step == Step::blocked && Clock::now() >= deadline ? fail(-EAGAIN) : step;
    }
    return result();
  }

 private:
  long without_blocking() {
    if (done == 0 && socket.lease() && socket.incoming() == Way::tcp) {
      socket.await_unread_bytes();
      if (take_step() == Step::finished) {
        return result();
      }
    }
    fail(-EAGAIN);
    return result();
  }

  Step wait_for_bytes(Time deadline) {
    const std::uint64_t seen = socket.lease() ? socket.lease()->reader.arrived() : 0;
    return wait([this] { return take_step(); }, POLLIN, deadline,
                [seen](const Lease& lease) {
                  return lease.end.near->head.sent.load(std::memory_order_relaxed) != seen;
                });
  }

  /// Takes all that there is.
  Step take_step() {
    const std::size_t before = done;
    Step step = Step::moved;
    while (step == Step::moved) {
      step = socket.incoming() == Way::ring ? from_ring() : from_tcp();
    }
    if (step == Step::finished || (done != 0 && !has(MSG_WAITALL))) {
      return Step::finished;
    }
    return done != before ? Step::moved : Step::blocked;
  }

  Step from_ring() {
    const std::size_t unread = socket.unread_in_ring();
    if (unread == 0) {
      return socket.incoming() == Way::ring ? Step::blocked : Step::moved;
    }
    Lease& lease = *socket.lease();
    const std::size_t taken = std::min({unread, left(), has(MSG_PEEK) ? unread : kReadPiece});
    Reader::Scratch scratch;
    if (const Stretch bytes = lease.reader.look(taken, scratch); !has(MSG_TRUNC) && taken != 0) {
      buffers.copy_from(bytes);
    }
    self.peer_cpu = lease.reader.writer_cpu();
    // Even a peek must know that the bytes were not taken back, and wiped, as it copied them.
    const Reader::Consume consumed = lease.reader.consume(has(MSG_PEEK) ? 0 : taken);
    if (consumed == Reader::Consume::too_late) [[unlikely]] {
      return Step::moved;
    }
    if (consumed == Reader::Consume::must_ring) {
      lease.ring_far_end();
    }
    advance(taken);
    socket.note_on_ring(taken);
    const bool is_all = taken == unread && !has(MSG_WAITALL);
    return is_all || left() == 0 || has(MSG_PEEK) ? Step::finished : Step::moved;
  }

  [[gnu::noinline]] Step from_tcp() {
    // The kernel ends a read at urgent data too.
    if (must_leave_error_for_later() || (done != 0 && ::sockatmark(socket.descriptor()) == 1)) {
      return Step::finished;
    }
    Buffers::Pieces pieces;
    const std::span wanted = buffers.describe(std::min(left(), kLargestKernelRead), pieces);
    msghdr header{};
    header.msg_iov = wanted.data();
    header.msg_iovlen = wanted.size();
    const long result = from_libc(
        ::recvmsg(socket.descriptor(), &header, (request.flags & ~MSG_WAITALL) | MSG_DONTWAIT));
    if (result == -EAGAIN) {
      return socket.incoming() == Way::ring ? Step::moved : Step::blocked;
    }
    if (result <= 0) {
      return fail(result);
    }
    advance(static_cast<std::size_t>(result));
    if (!has(MSG_PEEK)) {
      socket.note_in_kernel(Errand::read, static_cast<std::size_t>(result));
    }
    return left() == 0 || has(MSG_PEEK) ? Step::finished : Step::moved;
  }
};

}  // namespace

long receive_attended(StreamSocket& socket, const Request& request, std::size_t size) {
  return Receiving(socket, request, size).run();
}

}  // namespace porpoise::sockets
