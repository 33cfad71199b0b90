// The first Ctrl-C makes every wait fail, so that the hosts undo their work. A second one kills.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <chrono>
#include <csignal>
#include <tuple>

namespace porpoise::sia {

/// Readable from then on.
inline int interrupt_fd() {
  static const int kFd = ::eventfd(0, EFD_CLOEXEC);
  return kFd;
}

inline void catch_interrupts() {
  interrupt_fd();
  struct sigaction action {};
  action.sa_handler = [](int) { ::eventfd_write(interrupt_fd(), 1); };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction old {};
    if (::sigaction(signal, nullptr, &old) == 0 && old.sa_handler != SIG_IGN) {  // As by nohup.
      ::sigaction(signal, &action, nullptr);
    }
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
}

/// Waits that long for one.
inline bool is_interrupted(std::chrono::milliseconds wait = {}) {
  pollfd watched{interrupt_fd(), POLLIN, 0};
  return ::poll(&watched, 1, static_cast<int>(wait.count())) > 0;
}

}  // namespace porpoise::sia
