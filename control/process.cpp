#include "control/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "control/files.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::control {
namespace {

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(),
                 [](std::string& word) { return word.data(); });
  return pointers;
}

Words environment_with(Words settings) {
  const auto own = static_cast<std::ptrdiff_t>(settings.size());
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view setting = *each;
    const std::string_view name = setting.substr(0, setting.find('=') + 1);
    if (std::none_of(settings.begin(), settings.begin() + own,
                     [&](const std::string& other) { return other.starts_with(name); })) {
      settings.emplace_back(setting);
    }
  }
  return settings;
}

void arrange_files(const Launch& what, posix_spawn_file_actions_t& actions) {
  for (int target = 0; const int source : {what.input, what.output, what.errors}) {
    source >= 0 ? ::posix_spawn_file_actions_adddup2(&actions, source, target)
                : ::posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    ++target;
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  if (!what.folder.empty()) {
    ::posix_spawn_file_actions_addchdir_np(&actions, what.folder.c_str());
  }
}

void arrange_signals(const Launch& what, posix_spawnattr_t& attributes) {
  sigset_t signals;
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             static_cast<short>(POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                                (what.shares_terminal ? 0 : POSIX_SPAWN_SETSID)));
}

/// False if the lifeline breaks first.
bool ends_by_itself(pid_t pid, const Supervision& supervision, const os::Fd& output) {
  constexpr int kProgressMilliseconds = 3000;
  const os::Fd process = handle_of(pid).value_or(os::Fd());
  std::array<pollfd, 2> watched{{{process.get(), POLLIN, 0}, {supervision.lifeline, POLLRDHUP, 0}}};
  while (process && ::poll(watched.data(), watched.size(), kProgressMilliseconds) <= 0) {
    if (supervision.on_progress) {
      supervision.on_progress(captured_text(output));
    }
  }
  return watched[1].revents == 0;
}

}  // namespace

Result<pid_t> launch(const Launch& what) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  arrange_files(what, actions);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  arrange_signals(what, attributes);

  Words words = what.words;
  Words environment = environment_with(what.environment);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, words.front().c_str(), &actions, &attributes,
                                   pointers_to(words).data(), pointers_to(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? Result<pid_t>(pid) : fail_errno(error, "start {}", words.front());
}

Result<os::Fd> handle_of(pid_t child) {
  os::Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, child, 0)));
  if (!handle) {
    return fail_errno(errno, "watch process {}", child);
  }
  return handle;
}

int wait_for_exit(pid_t pid) {
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Result<os::Fd> make_capture() {
  os::Fd file(::memfd_create("output", MFD_CLOEXEC));
  // Or processes that write at once would overwrite each other.
  if (!file || ::fcntl(file.get(), F_SETFL, O_APPEND) != 0) {
    return fail_errno(errno, "make a file in memory");
  }
  return file;
}

std::string captured_text(const os::Fd& capture) {
  std::string text;
  std::array<char, 16384> piece{};
  for (;;) {
    const ssize_t size =
        ::pread(capture.get(), piece.data(), piece.size(), static_cast<off_t>(text.size()));
    if (size <= 0) {
      return text;
    }
    text.append(piece.data(), static_cast<std::size_t>(size));
  }
}

std::string Outcome::complaint(std::size_t lines) const {
  const Words all = split(errors.empty() ? output : errors, "\r\n");
  return join(std::span(all).last(std::min(lines, all.size())), "\n");
}

Result<Outcome> run_program(Launch what, const Supervision& supervision) {
  const os::Fd output = TRY(make_capture());
  const os::Fd errors = TRY(make_capture());
  what.output = output.get();
  what.errors = errors.get();
  const pid_t pid = TRY(launch(what));
  if (!ends_by_itself(pid, supervision, output)) {
    ::kill(what.shares_terminal ? pid : -pid, SIGTERM);
    wait_for_exit(pid);
    return fail(Errc::cancelled, "{} was interrupted", what.words.front());
  }
  const int status = wait_for_exit(pid);
  return Outcome{status, captured_text(output), captured_text(errors)};
}

Result<std::string> output_of(const Words& words) {
  Outcome outcome = TRY(run_program({.words = words, .environment = {"LC_ALL=C"}}));
  if (outcome.status != 0) {
    return fail(Errc::system, "`{}` failed: {}", printable(join(words, " ")),
                printable(outcome.complaint(1)));
  }
  return std::move(outcome.output);
}

bool is_in_path(std::string_view program) {
  const char* const path = ::secure_getenv("PATH");
  const Words folders = split(path != nullptr ? path : "/bin:/usr/bin", ":");
  return std::any_of(folders.begin(), folders.end(), [&](const std::filesystem::path& folder) {
    return ::access((folder / program).c_str(), X_OK) == 0;
  });
}

}  // namespace porpoise::control
