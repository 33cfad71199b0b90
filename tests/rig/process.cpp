#include "tests/rig/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ostream>
#include <string_view>

#include "tests/rig/files.hpp"
#include "tests/rig/procfs.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

// A file never fills, as a pipe that nobody reads would.
os::Fd capture_file() {
  os::Fd file(checked(::memfd_create("output", MFD_CLOEXEC), "memfd_create"));
  checked(::fcntl(file.get(), F_SETFL, O_APPEND), "fcntl");
  return file;
}

std::vector<std::string> whole_environment(Environment added) {
  // ThreadSanitizer would otherwise idle for a second as each program exits.
  const char* tsan = ::secure_getenv("TSAN_OPTIONS");
  added.emplace("TSAN_OPTIONS", std::string("atexit_sleep_ms=0:") + (tsan != nullptr ? tsan : ""));
  std::vector<std::string> entries;
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string entry = *next;
    if (!entry.starts_with("PORPOISE_") && !added.contains(entry.substr(0, entry.find('=')))) {
      entries.push_back(entry);
    }
  }
  for (const auto& [name, value] : added) {
    entries.emplace_back(name).append("=").append(value);
  }
  return entries;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::transform(strings.begin(), strings.end(), pointers.begin(),
                 [](std::string& text) { return text.data(); });
  return pointers;
}

pid_t spawn(Arguments command, const Environment& environment, int input, int out, int err) {
  auto variables = whole_environment(environment);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (input < 0) {
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  } else {
    ::posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  }
  ::posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, command.at(0).c_str(), &actions, nullptr,
                                   c_strings(command).data(), c_strings(variables).data());
  ::posix_spawn_file_actions_destroy(&actions);
  checked_code(error, command[0].c_str());
  return pid;
}

// Zero and negative ids would mean whole groups of processes.
void send_signal(pid_t process, int signal) {
  checked_code(process > 0 ? 0 : ESRCH, "kill");
  checked(::kill(process, signal), "kill");
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "exit status " << outcome.status << "\n--- stdout\n"
                << outcome.out << "--- stderr\n"
                << outcome.err;
}

Process::Process(const Arguments& command, const Environment& environment, int input, int output)
    : out_(capture_file()),
      err_(capture_file()),
      pid_(spawn(command, environment, input, output < 0 ? out_.get() : output, err_.get())) {}

Process::~Process() {
  if (!status_) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
}

Outcome Process::finish(std::chrono::milliseconds limit) {
  if (!status_) {
    status_ = wait_for_child(pid_, limit);
  }
  return {*status_, read_file(out_.proc_path()), read_file(err_.proc_path())};
}

Outcome run(const Arguments& command, const Environment& environment,
            std::chrono::milliseconds limit) {
  return Process(command, environment).finish(limit);
}

bool ends(pid_t process, std::chrono::milliseconds limit) {
  const auto descriptor = static_cast<int>(::syscall(SYS_pidfd_open, process, 0));
  if (descriptor < 0 && errno == ESRCH) {
    return true;
  }
  return readable(os::Fd(checked(descriptor, "pidfd_open")).get(), limit);
}

int wait_for_child(pid_t child, std::chrono::milliseconds limit) {
  if (!ends(child, limit)) {
    send_signal(child, SIGKILL);
  }
  int raw = 0;
  checked(::waitpid(child, &raw, 0), "waitpid");
  return WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
}

void kill_and_wait(pid_t process) {
  send_signal(process, SIGKILL);
  if (!ends(process)) {
    throw std::runtime_error("a process survived SIGKILL");
  }
}

void pin_to(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(static_cast<std::size_t>(cpu), &set);
  checked(::sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
}

Stopped::Stopped(pid_t process) : process_(process) {
  send_signal(process, SIGSTOP);
  const auto halted = [](pid_t thread) { return status_field(thread, "State").starts_with('T'); };
  if (!eventually([&] { return std::ranges::all_of(threads_of(process), halted); })) {
    ::kill(process, SIGCONT);
    throw std::runtime_error("a process did not stop");
  }
}

Stopped::~Stopped() { ::kill(process_, SIGCONT); }

}  // namespace porpoise::test
