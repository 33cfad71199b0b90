// accel-runner: the process that has a device's driver. A node's worker starts it, as
//   accel-runner list                        to say which devices there are, or
//   accel-runner serve UID GID DEVICE NAME   to run that user's kernels on one of them,
// and talks to it on its standard input.
#include <grp.h>
#include <sys/prctl.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "accel/runner/lane.hpp"
#include "control/systemd.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel {
namespace {

/// With the groups that devices' files and the runtime directory belong to, and no other.
Result<> become(User user) {
  std::ofstream("/proc/self/oom_score_adj") << 0;  // The node manager's is lower.
  if (::geteuid() != 0 || user.uid == 0) {
    return {};
  }
  std::vector<gid_t> groups;
  for (const char* name : {"render", "video", control::kGroup}) {
    if (const group* const found = ::getgrnam(name)) {
      groups.push_back(found->gr_gid);
    }
  }
  if (::setgroups(groups.size(), groups.data()) != 0 || ::setgid(user.gid) != 0 ||
      ::setuid(user.uid) != 0) {
    return fail_errno(errno, "become user {}", user.uid);
  }
  return {};
}

/// Returns when the worker has gone.
void serve(User user, std::size_t device, const std::string& name) {
  const Result<> become_user = become(user);
  // Only now, since a change of user clears them.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_DUMPABLE, 0);  // The device would be busy while a core is written.
  static Workbench bench{become_user.and_then([] { return Session::open(); }),
                         become_user.and_then([&] { return opencl::Device::open(device, name); })};
  while (const Result<ServeLane> order = as_reply<ServeLane>(receive(STDIN_FILENO, kForever))) {
    std::thread([order] { serve_lane(bench, *order); }).detach();
  }
}

void list() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // A driver may hang.
  const auto devices = opencl::list_devices();
  std::ignore =
      send(STDIN_FILENO, devices ? Message(DeviceList{*devices}) : refusal_of(devices.error()));
}

int run(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[1] == "list") {
    list();
  } else if (words.size() == 6 && words[1] == "serve") {
    serve({static_cast<uid_t>(std::stoul(words[2])), static_cast<gid_t>(std::stoul(words[3]))},
          std::stoul(words[4]), words[5]);
  } else {
    fmt::print(stderr, "accel-runner: a node's worker starts this; use `porpoise accel lend`\n");
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace porpoise::accel

// A kernel may still run, so nothing is destroyed.
int main(int argc, char** argv) {
  try {
    ::_exit(porpoise::accel::run({argv, argv + argc}));
  } catch (const std::exception&) {
    ::_exit(1);
  }
}
