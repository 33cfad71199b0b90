// epoll_ctl() and epoll_wait() in all its forms.
#pragma once

#include <functional>

#include "supersockets/preload/epoll_set.hpp"

namespace porpoise::sockets {

/// Returns 0 or -errno, or nothing if the call is the kernel's.
std::optional<long> serve_epoll_control(int set_fd, int operation, int fd,
                                        const epoll_event* event);

struct EpollWait {
  int set_fd;
  epoll_event* events;
  int room;
  Duration timeout;
  const sigset_t* mask;
};

/// Returns what libc would. `in_kernel` makes the program's own call.
int serve_epoll_wait(const EpollWait& call, const std::function<int()>& in_kernel);

}  // namespace porpoise::sockets
