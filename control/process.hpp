// Running another program and reading what it says. No shell ever sees its words.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <porpoise/error.hpp>
#include <vector>

#include "sisci/os/fd.hpp"

namespace porpoise::control {

using Words = std::vector<std::string>;

struct Launch {
  Words words{};        ///< The first is looked for in PATH.
  Words environment{};  ///< NAME=VALUE, in addition to ours.
  std::filesystem::path folder{};
  int input = -1;  ///< Without one it reads nothing.
  int output = -1;
  int errors = -1;
  /// With our terminal and its signals. Otherwise it leads a session and a process group.
  bool shares_terminal = false;
};

/// With the default signal settings, and none of our other descriptors.
Result<pid_t> launch(const Launch& what);

/// A descriptor that turns readable when a child has ended.
Result<os::Fd> handle_of(pid_t child);

/// Its exit status, or 128 and the signal that ended it.
int wait_for_exit(pid_t pid);

/// A file in memory, to collect output in.
Result<os::Fd> make_capture();
std::string captured_text(const os::Fd& capture);

struct Outcome {
  int status = 0;
  std::string output{};
  std::string errors{};

  /// The last lines of its errors, or without any of its output.
  [[nodiscard]] std::string complaint(std::size_t lines = 6) const;
};

struct Supervision {
  /// If the far end of this closes, the program is ended, and the run fails with `cancelled`.
  int lifeline = -1;
  /// Gets all output so far, every few seconds.
  std::function<void(const std::string&)> on_progress{};
};

/// Runs it to its end.
Result<Outcome> run_program(Launch what, const Supervision& supervision = {});

/// Its output, if it succeeds.
Result<std::string> output_of(const Words& words);

bool is_in_path(std::string_view program);

}  // namespace porpoise::control
