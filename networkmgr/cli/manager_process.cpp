#include "networkmgr/cli/manager_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "sisci/local/blocking_client.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kStartPatience = 60s;
constexpr auto kStopPatience = 3s;
constexpr auto kPollPeriod = 2ms;

fs::path log_of(const fs::path& dir, NodeId node) { return dir / local::node_file(node, "log"); }

std::string last_line_of(const fs::path& file) {
  std::ifstream in(file);
  std::string last;
  for (std::string line; std::getline(in, line);) {
    last = line;
  }
  return last;
}

/// Detached from our terminal, our directory, our signal settings and our other descriptors.
tl::expected<pid_t, int> spawn_detached(std::vector<std::string> words, const fs::path& log,
                                        int input) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (input >= 0) {
    ::posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  } else {
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0644);
  ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  ::posix_spawn_file_actions_addchdir_np(&actions, "/");

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t all;
  ::sigfillset(&all);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](auto& word) { return word.data(); });
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, argv.front(), &actions, &attributes, argv.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? tl::expected<pid_t, int>(pid) : tl::unexpected(error);
}

Result<bool> wait_until_gone(const fs::path& dir, NodeId node, os::Deadline deadline) {
  while (TRY(manager_runs(dir, node))) {
    if (os::Clock::now() >= deadline) {
      return false;
    }
    std::this_thread::sleep_for(kPollPeriod);
  }
  return true;
}

/// The kernel names the process behind the socket, so no stale pid is ever signalled.
void kill_manager(const fs::path& dir, NodeId node) {
  const auto socket = local::connect_to_manager(dir, node);
  const auto manager = socket ? os::peer_credentials(socket->get()) : Failure(socket.error());
  if (manager && manager->pid > 0) {
    ::kill(manager->pid, SIGKILL);
  }
}

}  // namespace

Result<bool> manager_runs(const fs::path& dir, NodeId node) {
  const Result<os::Fd> claim = local::claim_node(dir, node);
  if (claim || claim.error().code() == Errc::id_in_use) {
    return !claim;
  }
  if (claim.error().code() == Errc::permission_denied) {
    return fail(Errc::permission_denied,
                "the cluster in {} is another user's; only that user or root has permission to "
                "change it",
                dir.native());
  }
  return Failure(claim.error());
}

Result<StartingManager> StartingManager::spawn(const fs::path& dir, NodeId node,
                                               std::vector<std::string> arguments, int lifeline) {
  std::error_code ignored;
  const fs::path program =
      fs::read_symlink("/proc/self/exe", ignored).replace_filename("dis_nodemgr");
  arguments.insert(arguments.begin(),
                   {program, "--node", std::to_string(number(node)), "--runtime-dir", dir});
  if (lifeline >= 0) {
    arguments.emplace_back("--temporary");
  }
  const auto pid = spawn_detached(std::move(arguments), log_of(dir, node), lifeline);
  if (!pid) {
    return fail_errno(pid.error(), "start {}", program.native());
  }
  return StartingManager(dir, node, *pid);
}

StartingManager::~StartingManager() {
  if (pid_ != 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
}

Result<> StartingManager::wait_until_ready() {
  for (const os::Deadline deadline = os::Clock::now() + kStartPatience;
       os::Clock::now() < deadline;) {
    if (auto client = local::BlockingClient::connect(dir_, node_);
        client && client->ask(local::GetStatus{})) {
      return {};
    }
    if (::waitpid(pid_, nullptr, WNOHANG) != 0) {
      pid_ = 0;
      return fail(Errc::system, "the manager of node {} could not start: {}", number(node_),
                  last_line_of(log_of(dir_, node_)));
    }
    std::this_thread::sleep_for(kPollPeriod);
  }
  return fail(Errc::timed_out, "the manager of node {} did not become ready; see {}", number(node_),
              log_of(dir_, node_).native());
}

Result<> stop_managers(const fs::path& dir, std::span<const NodeId> nodes) {
  // The lines stay open, since a manager may hold a request back for a moment after a restart.
  std::vector<os::Fd> lines;
  for (const NodeId node : nodes) {
    if (auto line = local::connect_to_manager(dir, node)) {
      os::send_packet(line->get(), local::encode({}, local::Stop{}));
      lines.push_back(std::move(*line));
    }
  }
  const os::Deadline deadline = os::Clock::now() + kStopPatience;
  for (const NodeId node : nodes) {
    if (TRY(wait_until_gone(dir, node, deadline))) {
      continue;
    }
    kill_manager(dir, node);
    if (!TRY(wait_until_gone(dir, node, os::Clock::now() + kStopPatience))) {
      return fail(Errc::timed_out, "the manager of node {} will not stop; kill it by hand",
                  number(node));
    }
  }
  return {};
}

}  // namespace porpoise::cli
