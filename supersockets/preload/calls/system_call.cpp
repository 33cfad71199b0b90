// syscall(), by which programs reach the kernel without libc's other functions.
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cstdarg>

#include "supersockets/preload/calls/stand_ins.hpp"
#include "supersockets/preload/descriptors.hpp"
#include "supersockets/preload/process.hpp"

namespace porpoise::sockets {
namespace {

using Arguments = std::array<long, 6>;

int as_int(long word) { return static_cast<int>(word); }

bool installs_filter(long number, const Arguments& words) {
  if (number == SYS_prctl) {
    return words[0] == PR_SET_SECCOMP && (words[1] == SECCOMP_MODE_STRICT || words[2] != 0);
  }
  // libseccomp asks what the kernel has with calls that are bound to fail.
  return (words[0] == SECCOMP_SET_MODE_STRICT && words[1] == 0) ||
         (words[0] == SECCOMP_SET_MODE_FILTER && words[2] != 0);
}

/// Gets out of the way of a call that we do not serve.
void prepare_for(long number, const Arguments& words) {
  switch (number) {
    case SYS_splice:
      keep_in_kernel(as_int(words[2]), Reason::system_call);
      [[fallthrough]];
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_connect:
    case SYS_shutdown:
    case SYS_setsockopt:
    case SYS_ioctl:
      return keep_in_kernel(as_int(words[0]), Reason::system_call);
    case SYS_execve:
    case SYS_execveat:
      return in_section(pin_inheritable_sockets);
#if defined(SYS_fork)
    case SYS_fork:
#endif
    case SYS_clone:
    case SYS_clone3:
      return in_section([] { pin_all_sockets(Reason::inherited); });
#if defined(SYS_select)
    case SYS_select:
#endif
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_io_uring_setup:
      return in_section([] { retire(Reason::system_call); });
    case SYS_prctl:
    case SYS_seccomp:
      if (installs_filter(number, words)) {
        in_section([] { retire(Reason::sandboxed); });
      }
      return;
    default:
      return;
  }
}

/// The calls that libc's functions, and so ours, make with the same arguments.
std::optional<long> through_libc(long number, const Arguments& words) {
  const int fd = as_int(words[0]);
  auto* const events = reinterpret_cast<epoll_event*>(words[1]);
  const auto* const mask = reinterpret_cast<const sigset_t*>(words[4]);
  switch (number) {
#if defined(SYS_dup2)
    case SYS_dup2:
      return ::dup2(fd, as_int(words[1]));
    case SYS_poll:
      return ::poll(reinterpret_cast<pollfd*>(words[0]), static_cast<nfds_t>(words[1]),
                    as_int(words[2]));
    case SYS_epoll_create:
      return ::epoll_create(fd);
    case SYS_epoll_wait:
      return ::epoll_wait(fd, events, as_int(words[2]), as_int(words[3]));
#endif
    case SYS_dup:
      return ::dup(fd);
    case SYS_dup3:
      return ::dup3(fd, as_int(words[1]), as_int(words[2]));
    case SYS_close_range:
      return ::close_range(static_cast<unsigned>(words[0]), static_cast<unsigned>(words[1]),
                           as_int(words[2]));
    case SYS_fcntl:
      // libc's treats some of the other commands specially.
      if (words[1] != F_DUPFD && words[1] != F_DUPFD_CLOEXEC && words[1] != F_SETFL) {
        return std::nullopt;
      }
      return ::fcntl(fd, as_int(words[1]), words[2]);
    case SYS_sendmsg:
      return ::sendmsg(fd, reinterpret_cast<const msghdr*>(words[1]), as_int(words[2]));
    case SYS_epoll_create1:
      return ::epoll_create1(fd);
    case SYS_epoll_ctl:
      return ::epoll_ctl(fd, as_int(words[1]), as_int(words[2]),
                         reinterpret_cast<epoll_event*>(words[3]));
    case SYS_epoll_pwait:
      return ::epoll_pwait(fd, events, as_int(words[2]), as_int(words[3]), mask);
    case SYS_epoll_pwait2:
      return ::epoll_pwait2(fd, events, as_int(words[2]),
                            reinterpret_cast<const timespec*>(words[3]), mask);
    default:
      return std::nullopt;
  }
}

}  // namespace

STAND_IN(long, syscall, (long number, ...)) {
  va_list rest;
  va_start(rest, number);
  Arguments words{};
  for (long& word : words) {
    word = va_arg(rest, long);
  }
  va_end(rest);
  if (!self.inside && number != SYS_futex) {
    if (number == SYS_close && !forget(as_int(words[0]))) {
      return to_libc(-EBADF);
    }
    if (const auto result = through_libc(number, words)) {
      return *result;
    }
    prepare_for(number, words);
  }
  // Not a cancellation point, and the wrapper of signal handlers relies on its taking no lock.
  return next_syscall.get()(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

}  // namespace porpoise::sockets
