// Signals, as something that a daemon's loop can wait for.
#pragma once

#include <sys/signalfd.h>

#include <csignal>

#include "sisci/os/failure.hpp"
#include "sisci/os/fd.hpp"

namespace porpoise::control {

/// Call it before any thread starts, so that all of them inherit the mask.
inline Result<os::Fd> catch_signals(std::initializer_list<int> wanted) {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : wanted) {
    ::sigaddset(&signals, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  os::Fd fd(::signalfd(-1, &signals, SFD_CLOEXEC));
  if (!fd) {
    return fail_errno(errno, "catch signals");
  }
  return fd;
}

}  // namespace porpoise::control
