#include "networkmgr/cli/local_manager.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <thread>

#include "control/files.hpp"
#include "control/installation.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/doorbell.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

using Path = std::filesystem::path;

constexpr std::chrono::milliseconds kAskPeriod{10};
constexpr std::chrono::seconds kJoinPatience{30};
constexpr std::chrono::seconds kEndPatience{3};

Path manager_dir_in(const Path& runtime_dir) {
  return runtime_dir / local::kPeersDir / local::kLocalManagerDir;
}

/// It holds a lock on its directory.
bool network_manager_runs(const Path& runtime_dir) {
  const os::Fd dir(::open(manager_dir_in(runtime_dir).c_str(), O_RDONLY | O_CLOEXEC));
  return dir && ::flock(dir.get(), LOCK_SH | LOCK_NB) != 0;
}

void await_end(const Path& runtime_dir) {
  const os::Deadline deadline = os::Clock::now() + kEndPatience;
  while (network_manager_runs(runtime_dir) && os::Clock::now() < deadline) {
    std::this_thread::sleep_for(kAskPeriod);
  }
}

/// The kernel names the process behind the socket, so no stale pid is ever signalled.
Result<pid_t> pid_of_network_manager(const Path& runtime_dir) {
  const auto sockets = TRY(os::SocketDirectory::open(runtime_dir / local::kPeersDir));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  sockets.descriptor_path(control::kManagerSocket)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  const os::Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return fail_errno(errno, "reach the network manager");
  }
  return TRY(os::peer_credentials(socket.get())).pid;
}

}  // namespace

Result<LocalManager> LocalManager::start(const Path& runtime_dir,
                                         const networkmgr::NewCluster& cluster) {
  const AdminKit& kit = *TRY(admin_kit());
  const Path peers_dir = TRY(local::claim_peers_dir(runtime_dir));
  const Path dir = manager_dir_in(runtime_dir);
  LocalManager manager(runtime_dir);
  manager.client_ = TRY(kit.connect_locally(peers_dir));
  const auto ask = [&] {
    return manager.client_->call("GetStatus", Json::object(), kJoinPatience);
  };
  if (network_manager_runs(runtime_dir) && !ask()) {
    await_end(runtime_dir);  // It may have been killed just now.
  }
  if (!network_manager_runs(runtime_dir)) {
    if (!control::exists(dir)) {
      TRY(kit.create(dir, cluster));
    }
    manager.process_.emplace(TRY(StartingManager::spawn(
        "the network manager",
        {control::own_dir() / "dis_networkmgr", "--config-dir", dir, "--runtime-dir", runtime_dir},
        dir / "log")));
    TRY(manager.process_->wait_until([&] { return ask().has_value(); }));
  }
  const Json status = TRY(ask());
  for (const Json& node : status.at("nodes")) {
    manager.nodes_.push_back(node.at("node"));
  }
  return manager;
}

Path LocalManager::folder_of(NodeId node) const {
  return manager_dir_in(runtime_dir_) / "nodes" / fmt::format("node-{}", number(node));
}

Result<std::string> LocalManager::await_nodes() {
  // One that runs but is stopped is for `porpoise status` to report.
  const auto is_on_its_way = [](const Json& node) {
    return node.at("condition") != "up" && node.at("condition") != "dead";
  };
  for (const os::Deadline deadline = os::Clock::now() + kJoinPatience;;
       std::this_thread::sleep_for(kAskPeriod)) {
    const Json status = TRY(fresh_status(*client_));
    if (std::none_of(status.at("nodes").begin(), status.at("nodes").end(), is_on_its_way) ||
        os::Clock::now() >= deadline) {
      if (process_) {
        process_->keep();
      }
      return status.at("page").get<std::string>();
    }
  }
}

Result<> LocalManager::stop(const Path& runtime_dir) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (const pid_t pid =
            network_manager_runs(runtime_dir) ? pid_of_network_manager(runtime_dir).value_or(0) : 0;
        pid > 0) {
      ::kill(pid, signal);
    }
    await_end(runtime_dir);
  }
  if (network_manager_runs(runtime_dir)) {
    return fail(Errc::timed_out, "the network manager will not stop; kill it by hand");
  }
  if (control::exists(manager_dir_in(runtime_dir))) {
    ::unlink((runtime_dir / local::kPeersDir / control::kManagerSocket).c_str());
  }
  return {};
}

}  // namespace porpoise::cli
