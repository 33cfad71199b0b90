#include "sisci/os/doorbell.hpp"

#include <linux/magic.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>

#include "sisci/os/failure.hpp"
#include "sisci/os/thread.hpp"

namespace porpoise::os {

bool wait_readable(int fd, Deadline deadline) {
  pollfd entry{.fd = fd, .events = POLLIN, .revents = 0};
  int ready = 0;
  do {
    const auto left = std::max(deadline - Clock::now(), Clock::duration::zero());
    const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
    const timespec span{.tv_sec = seconds.count(), .tv_nsec = (left - seconds).count()};
    ready = ::ppoll(&entry, 1, deadline == Deadline::max() ? nullptr : &span, nullptr);
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

Result<Doorbell> Doorbell::create() {
  // Blocking, so that a sleep with no deadline is a single system call.
  Fd fd(::eventfd(0, EFD_CLOEXEC));
  if (!fd) {
    return fail_errno(errno, "make a doorbell");
  }
  return Doorbell(share(std::move(fd)));
}

Result<Doorbell> Doorbell::adopt(SharedFd fd) {
  // A write to a pipe can raise SIGPIPE, and one to a file would use our credentials.
  struct statfs file_system {};
  if (::fstatfs(fd->get(), &file_system) != 0 || file_system.f_type != ANON_INODE_FS_MAGIC) {
    return fail(Errc::protocol_error, "the peer's doorbell is not an eventfd");
  }
  return Doorbell(std::move(fd));
}

void Doorbell::ring() const noexcept {
  const NoCancellation whole;
  ::eventfd_write(descriptor(), 1);
}

void Doorbell::clear() const noexcept {
  const NoCancellation whole;
  eventfd_t count = 0;
  const iovec into{.iov_base = &count, .iov_len = sizeof count};
  ::preadv2(descriptor(), &into, 1, -1, RWF_NOWAIT);
}

void Doorbell::sleep(Deadline deadline) const {
  eventfd_t count = 0;
  // An event loop that polls the descriptor may have made it non-blocking.
  if (deadline == Deadline::max() &&
      (::eventfd_read(descriptor(), &count) == 0 || errno == EINTR)) {
    return;
  }
  if (wait_readable(descriptor(), deadline)) {
    clear();
  }
}

void PollableFlag::set(bool raised) noexcept {
  if (std::exchange(raised_, raised) == raised || !bell_) {
    return;
  }
  if (raised) {
    bell_->ring();
  } else {
    bell_->clear();
  }
}

Result<int> PollableFlag::descriptor() {
  if (!bell_) {
    bell_ = TRY(Doorbell::create());
    if (raised_) {
      bell_->ring();
    }
  }
  return bell_->descriptor();
}

}  // namespace porpoise::os
