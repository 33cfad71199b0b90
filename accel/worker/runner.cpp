#include "accel/worker/runner.hpp"

#include <sys/stat.h>

#include <csignal>
#include <cstring>

#include "control/installation.hpp"
#include "control/process.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::accel {
namespace {

constexpr std::chrono::seconds kListingPatience{30};

/// Its socket is its standard input. What kernels print goes nowhere.
Result<std::unique_ptr<Runner>> launch(control::Words arguments, control::Words environment) {
  auto [ours, theirs] = TRY(os::socket_pair(SOCK_SEQPACKET));
  arguments.insert(arguments.begin(), control::own_dir() / "accel-runner");
  const pid_t pid = TRY(control::launch({.words = std::move(arguments),
                                         .environment = std::move(environment),
                                         .folder = "/",
                                         .input = theirs.get()}));
  return std::make_unique<Runner>(pid, std::move(ours));
}

/// It creates the user's folder.
Result<control::Words> environment_for(const Site& site, User user) {
  const std::string home = site.cache_dir / std::to_string(user.uid);
  if ((::mkdir(home.c_str(), 0700) != 0 && errno != EEXIST) ||
      ::lchown(home.c_str(), user.uid, static_cast<gid_t>(-1)) != 0) {
    return fail_errno(errno, "create {}", home);
  }
  return control::Words{"HOME=" + home, "XDG_CACHE_HOME=" + home, "TMPDIR=" + home,
                        fmt::format("{}={}", local::kRuntimeDirVariable, site.runtime_dir.native()),
                        fmt::format("{}={}", local::kNodeVariable, number(site.node))};
}

}  // namespace

Result<std::vector<local::DeviceStatus>> Runner::find_devices(const Site& site) {
  // It may have been killed for no fault of the driver's, and only an admin would have us look
  // again.
  constexpr int kMostDeaths = 5;
  for (int deaths = 1;; ++deaths) {
    const auto runner =
        TRY(launch({"list"}, TRY(environment_for(site, {::geteuid(), ::getegid()}))));
    Result<DeviceList> list =
        as_reply<DeviceList>(receive(runner->socket_.get(), kListingPatience));
    if (list || list.error().code() != Errc::closed || deaths == kMostDeaths) {
      return TRY(std::move(list)).devices;
    }
  }
}

Result<std::unique_ptr<Runner>> Runner::start(os::EventLoop& loop, const Site& site, User user,
                                              const local::DeviceStatus& device,
                                              std::function<void()> on_exit) {
  const control::Words arguments{"serve", std::to_string(user.uid), std::to_string(user.gid),
                                 std::to_string(device.index), device.name};
  auto runner = TRY(launch(arguments, TRY(environment_for(site, user))));
  runner->handle_ = TRY(control::handle_of(runner->pid_));
  runner->watch_ =
      TRY(loop.watch(runner->handle_.get(), [self = runner.get(), on_exit = std::move(on_exit)] {
        self->watch_.reset();
        ::kill(-self->pid_, SIGKILL);  // A compiler that it has started.
        self->status_ = control::wait_for_exit(self->pid_);
        on_exit();
      }));
  return runner;
}

Runner::~Runner() {
  if (!status_) {
    kill();
    control::wait_for_exit(pid_);
  }
}

void Runner::kill() {
  if (!status_ && !std::exchange(is_killed_, true)) {
    ::kill(-pid_, SIGKILL);
  }
}

Result<os::Fd> Runner::add_lane(const OpenLane& request, NodeId program_node) {
  auto [ours, theirs] = TRY(os::socket_pair(SOCK_SEQPACKET));
  TRY(send(socket_.get(), ServeLane{request, program_node, os::share(std::move(theirs))}));
  return std::move(ours);
}

std::string ending_text(int status) {
  constexpr int kBySignal = 128;
  const char* const name = status > kBySignal ? ::sigdescr_np(status - kBySignal) : nullptr;
  return name != nullptr ? fmt::format("signal {} ({})", status - kBySignal, name)
                         : fmt::format("exit status {}", status);
}

}  // namespace porpoise::accel
