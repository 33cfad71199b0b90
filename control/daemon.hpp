// What the daemons' main functions share.
#pragma once

#include <sys/signalfd.h>

#include <csignal>

#include "control/manual.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/fd.hpp"
#include "sisci/os/release.hpp"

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

/// Parses the command line, serves, and returns the exit status.
inline int run_daemon(CLI::App& app, int argc, char** argv,
                      const std::function<Result<>()>& serve) {
  app.set_version_flag("--version", this_release());
  add_manual_flag(app, 8);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const Result<> served = serve();
  if (!served) {
    fmt::print(stderr, "{}: {}\n", app.get_name(), served.error().message());
  }
  return served ? 0 : 1;
}

}  // namespace porpoise::control
