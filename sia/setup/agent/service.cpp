#include "sia/setup/agent/service.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "control/notify.hpp"
#include "control/spawn.hpp"
#include "control/systemd.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::sia {
namespace {

constexpr int kTickMilliseconds = 20;
constexpr int kTicksToWait = 90'000 / kTickMilliseconds;  // As long as systemd does.

/// Where a daemon says that it is ready.
struct Notices {
  os::Fd socket{};
  std::string name{};
};

Result<Notices> open_notices() {
  os::Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  // Given no name, the kernel makes up an abstract one.
  if (!socket || ::bind(socket.get(), generic, sizeof(sa_family_t)) != 0 ||
      ::getsockname(socket.get(), generic, &size) != 0) {
    return fail_errno(errno, "make a socket");
  }
  return Notices{std::move(socket), "@" + std::string(&address.sun_path[1])};
}

}  // namespace

// Without systemd, the daemon's standard input is its pid file, locked. So a number that has
// passed to another process is never taken for it.
bool Service::is_running() const {
  if (control::systemd_runs()) {
    return succeeds({"systemctl", "is-active", "--quiet", name_});
  }
  const os::Fd file(::open(pid_file().c_str(), O_RDONLY | O_CLOEXEC));
  return file && ::flock(file.get(), LOCK_SH | LOCK_NB) != 0;
}

Result<> Service::start() const {
  if (is_running()) {
    return {};
  }
  tell_progress("starting " + name_);
  if (!control::systemd_runs()) {
    return start_alone();
  }
  if (const auto started = perform("start " + name_, {.words = {"systemctl", "start", name_}});
      !started) {
    const auto journal = attempt({.words = {"journalctl", "--quiet", "--lines=3", "--output=cat",
                                            "--identifier", name_, "--since=-2min"}});
    return fail(Errc::system, "{}\n{}", started.error().message(), journal ? journal->output : "");
  }
  return {};
}

Result<> Service::start_alone() const {
  const os::Fd file(::open(pid_file().c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file || ::flock(file.get(), LOCK_EX) != 0) {
    return fail_errno(errno, "lock {}", pid_file().native());
  }
  const Notices notices = TRY(open_notices());
  const pid_t pid =
      TRY(control::spawn_detached({program_}, log_file(), file.get(),
                                  {fmt::format("{}={}", control::kNotifyVariable, notices.name)}));
  TRY(control::write_all(file.get(), fmt::format("{}\n", pid), pid_file()));
  for (int tick = 0; tick < kTicksToWait && ::waitpid(pid, nullptr, WNOHANG) == 0; ++tick) {
    if (pollfd notice{notices.socket.get(), POLLIN, 0}; ::poll(&notice, 1, kTickMilliseconds) > 0) {
      return {};
    }
  }
  return fail(Errc::system, "cannot start {}:\n{}", name_,
              control::Outcome{.output = contents_of(log_file())}.complaint(1));
}

Result<> Service::stop() const {
  if (!control::systemd_runs()) {
    return stop_alone();
  }
  // Even one that is not running, for it may be about to restart.
  if (const auto stopped = perform("stop " + name_, {.words = {"systemctl", "stop", name_}});
      !stopped && is_running()) {
    return Failure(stopped.error());
  }
  succeeds({"systemctl", "reset-failed", name_});
  return {};
}

Result<> Service::stop_alone() const {
  const auto pid = static_cast<pid_t>(std::strtol(contents_of(pid_file()).c_str(), nullptr, 10));
  for (int tick = 0; is_running(); ++tick) {
    if (pid <= 1 || tick > 2 * kTicksToWait) {
      return fail(Errc::timed_out, "cannot stop {}; end it by hand", name_);
    }
    if (tick % kTicksToWait == 0) {
      ::kill(pid, tick == 0 ? SIGTERM : SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(kTickMilliseconds));
  }
  ::unlink(pid_file().c_str());
  return {};
}

Result<> Service::set_enabled(bool is_enabled) const {
  const char* const verb = is_enabled ? "enable" : "disable";
  if (control::is_in_path("systemctl")) {
    TRY(perform(fmt::format("{} {}", verb, name_),
                {.words = {"systemctl", "--no-reload", verb, name_ + ".service"}}));
  }
  return {};
}

}  // namespace porpoise::sia
