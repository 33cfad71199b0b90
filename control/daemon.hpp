// What the daemons' main functions share.
#pragma once

#include "control/manual.hpp"
#include "control/signals.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::control {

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
