// Running programs, and doing to processes what accidents do.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sisci/os/fd.hpp"
#include "tests/rig/wait.hpp"

namespace porpoise::test {

using Arguments = std::vector<std::string>;
/// Added to the test's own environment, from which all PORPOISE_ variables are dropped.
using Environment = std::map<std::string, std::string>;

/// How a program ended, and what it wrote.
struct Outcome {
  int status = 0;  ///< As a shell has it: 128 plus the signal, if one ended the program.
  std::string out{};
  std::string err{};
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// A child whose output is captured. It is killed if it outlives this object.
class Process {
 public:
  /// `input` becomes the standard input; by default that is empty. So for `output`.
  explicit Process(const Arguments& command, const Environment& environment = {}, int input = -1,
                   int output = -1);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Waits for the end, and kills the program if that takes longer than `limit`.
  Outcome finish(std::chrono::milliseconds limit = kPatience);

 private:
  os::Fd out_;
  os::Fd err_;
  pid_t pid_;
  std::optional<int> status_;
};

/// Runs a command to its end.
Outcome run(const Arguments& command, const Environment& environment = {},
            std::chrono::milliseconds limit = kPatience);

/// Whether `process` has ended, or does within `limit`. It need not be a child.
[[nodiscard]] bool ends(pid_t process, std::chrono::milliseconds limit = kPatience);

/// Reaps `child`, killing it if it outlasts `limit`, and returns its status as in Outcome.
int wait_for_child(pid_t child, std::chrono::milliseconds limit = kPatience);

/// Sends SIGKILL, and returns once the process is dead.
void kill_and_wait(pid_t process);

/// Keeps the calling thread, and those that it starts, on one CPU.
void pin_to(int cpu);

/// Holds a process in SIGSTOP for as long as it exists.
class Stopped {
 public:
  explicit Stopped(pid_t process);
  Stopped(const Stopped&) = delete;
  Stopped& operator=(const Stopped&) = delete;
  ~Stopped();

 private:
  pid_t process_;
};

}  // namespace porpoise::test
