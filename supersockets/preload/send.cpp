// Writing to an attended socket.
#include <unistd.h>

#include "supersockets/preload/progress.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

/// The reader starts on one while we copy the next.
constexpr std::size_t kWritePiece = std::size_t{32} << 10;
constexpr std::size_t kLargestKernelWrite = std::size_t{1} << 20;

class Sending : Progress {
 public:
  using Progress::Progress;

  long run() {
    if (socket.waits_eagerly()) [[unlikely]] {
      socket.await_eager_start();
    }
    if (request.file != nullptr) [[unlikely]] {
      return send_file();
    }
    send_all();
    return result();
  }

 private:
  void send_all() {
    Step step = take_step();
    if (step != Step::finished) [[unlikely]] {
      may_block() ? finish_blocking(step) : finish_without_blocking(step);
    }
    // If the broker is dead, nobody else will replay what we have just written.
    if (socket.outgoing() == Way::neither) [[unlikely]] {
      socket.await_handover();
    }
  }

  void finish_blocking(Step step) {
    const Time deadline = deadline_of(socket.blocking().send_limit);
    while (step != Step::finished) {
      step = step == Step::moved ? take_step() : wait_for_room(deadline);
      step = step == Step::blocked && Clock::now() >= deadline ? fail(-EAGAIN) : step;
    }
  }

  void finish_without_blocking(Step step) {
    if (step == Step::blocked && socket.outgoing() == Way::ring) {
      step = outwait_full_ring();
    }
    if (step == Step::blocked && socket.outgoing() != Way::ring) {
      socket.await_handover();
      step = take_step();
    }
    if (step != Step::finished || left() != 0) {
      socket.note_refusal();
    }
    if (step != Step::finished || result() == kStartAgain || result() == -EINTR) {
      fail(-EAGAIN);
    }
  }

  /// TCP would take much more from a writer whose reader is not reading, and would then stay full.
  /// So EAGAIN is only for a reader that is known to be busy.
  Step outwait_full_ring() {
    constexpr Duration kGrace = 10ms;
    constexpr Duration kFlowing = 50ms;
    const std::shared_ptr<Lease> lease = socket.lease();
    const Time now = Clock::now();
    const std::uint64_t progress = lease->end.far_progress();
    if (std::exchange(lease->progress_when_full, progress) != progress &&
        now < lease->flowing_until) {
      lease->flowing_until = now + kFlowing;
    }
    if (now < lease->flowing_until) {
      return Step::blocked;
    }
    const Step step = wait_for_room(now + kGrace);
    if (step == Step::blocked && lease->end.far_progress() == progress) {
      socket.release(Reason::stalled);
    } else {
      lease->flowing_until = now + kFlowing;
    }
    return step;
  }

  Step wait_for_room(Time deadline) {
    const auto& lease = socket.lease();
    const std::uint64_t seen = lease ? lease->writer.credit() : 0;
    self.peer_cpu = lease ? lease->writer.reader_cpu() : 0;
    return wait([this] { return take_step(); }, POLLOUT, deadline,
                [seen](const Lease& watched) {
                  return watched.end.near->credit.consumed.load(std::memory_order_relaxed) != seen;
                });
  }

  /// Sends all that there is room for.
  Step take_step() {
    const std::size_t before = done;
    Step step = Step::moved;
    while (step == Step::moved) {
      const Way way = socket.outgoing();
      step = way == Way::ring ? to_ring() : way == Way::tcp ? to_tcp() : Step::blocked;
    }
    return step == Step::blocked && done != before ? Step::moved : step;
  }

  Step to_ring() {
    Lease& lease = *socket.lease();
    const std::size_t wanted = std::min(left(), kWritePiece);
    const std::size_t room = lease.writer.room(std::max(wanted, std::min(left(), kRingBytes)));
    // Programs rely on the kernel not to split a modest write, and let another thread's in.
    if (room < std::min(left(), lease.writer.sure_room())) {
      return Step::blocked;
    }
    std::size_t size_now = std::min(wanted, room);
    const Stretch place = lease.writer.place(size_now);
    if (request.file != nullptr) [[unlikely]] {
      if (!read_file(place, size_now)) {
        return Step::finished;
      }
    } else if (size_now < copier::StoreChoice::kSmallest || !lease.end.coherent) [[likely]] {
      buffers.copy_to(place, copier::Route::cached);
    } else {
      lease.store_choice.store(size_now,
                               [&](copier::Route route) { buffers.copy_to(place, route); });
    }
    const Writer::Commit committed = lease.writer.commit(size_now);
    if (committed == Writer::Commit::too_late) [[unlikely]] {
      return Step::moved;
    }
    if (committed == Writer::Commit::must_ring) {
      lease.ring_far_end();
    }
    socket.note_on_ring(size_now);
    return count(size_now);
  }

  [[gnu::noinline]] Step to_tcp() {
    if (must_leave_error_for_later()) {
      return Step::finished;
    }
    Buffers::Pieces pieces;
    std::span<iovec> wanted = std::span(pieces).first(1);
    std::vector<std::byte> from_file(request.file != nullptr ? std::min(left(), kWritePiece) : 0);
    if (request.file == nullptr) {
      wanted = buffers.describe(std::min(left(), kLargestKernelWrite), pieces);
    } else if (wanted[0].iov_base = from_file.data();
               !read_file({from_file, {}}, wanted[0].iov_len)) {
      return Step::finished;
    }
    msghdr header{};
    header.msg_iov = wanted.data();
    header.msg_iovlen = wanted.size();
    const int flags = request.flags | MSG_DONTWAIT | (done != 0 ? MSG_NOSIGNAL : 0);
    const long result = from_libc(::sendmsg(socket.descriptor(), &header, flags));
    if (result < 0) {
      return result == -EAGAIN ? Step::blocked : fail(result);
    }
    socket.note_in_kernel(Errand::write, static_cast<std::size_t>(result));
    return count(static_cast<std::size_t>(result));
  }

  Step count(std::size_t moved) {
    advance(moved);
    return left() == 0 ? Step::finished : Step::moved;
  }

  [[gnu::noinline]] long send_file() {
    const FileRange& file = *request.file;
    file_offset_ = file.offset != nullptr ? *file.offset : ::lseek(file.fd, 0, SEEK_CUR);
    send_all();
    if (result() == kAskKernel) {
      socket.pin(Reason::spliced);
    } else if (const off_t end = file_offset_ + static_cast<off_t>(done); file.offset != nullptr) {
      *file.offset = end;
    } else {
      ::lseek(file.fd, end, SEEK_SET);
    }
    return result();
  }

  /// False at the file's end, or if only the kernel knows what to make of it.
  bool read_file(const Stretch& into, std::size_t& size_read) {
    const std::array pieces{iovec{into.first.data(), into.first.size()},
                            iovec{into.second.data(), into.second.size()}};
    const ssize_t result = ::preadv(request.file->fd, pieces.data(), into.second.empty() ? 1 : 2,
                                    file_offset_ + static_cast<off_t>(done));
    if (result <= 0) {
      size = done;
      fail(result < 0 ? kAskKernel : 0);
      return false;
    }
    size_read = static_cast<std::size_t>(result);
    return true;
  }

  off_t file_offset_ = 0;
};

}  // namespace

long send_attended(StreamSocket& socket, const Request& request, std::size_t size) {
  return Sending(socket, request, size).run();
}

}  // namespace porpoise::sockets
