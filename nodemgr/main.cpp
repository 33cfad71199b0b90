// dis_nodemgr: the manager of one node.
#include <sys/signalfd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "nodemgr/log.hpp"
#include "nodemgr/node.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/host_memory.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::nodemgr {
namespace {

struct Arguments {
  std::string node;
  std::vector<std::string> nodes;
  unsigned fabrics = 1;
  std::string runtime_dir = local::own_runtime_dir();
  std::string user_quota;
  std::string memory_limit;
  bool temporary = false;
};

void declare(CLI::App& app, Arguments& arguments) {
  app.set_version_flag("--version", PORPOISE_VERSION);
  app.add_option("--node", arguments.node, "This node's id: 4, 8, 12, ...")
      ->required()
      ->type_name("ID");
  app.add_option("--nodes", arguments.nodes, "The cluster's other nodes, such as 4,8")
      ->delimiter(',')
      ->type_name("IDS");
  app.add_option("--fabrics", arguments.fabrics, "How many shm fabrics, one adapter on each")
      ->check(CLI::Range(std::size_t{1}, local::kMaxAdapters))
      ->capture_default_str();
  app.add_option("--runtime-dir", arguments.runtime_dir, "Where the cluster's sockets live")
      ->type_name("DIR")
      ->capture_default_str();
  app.add_option("--memory-limit", arguments.memory_limit,
                 "The most memory that all users may hold (default: 3/4 of the host's)")
      ->type_name("SIZE");
  app.add_option("--user-quota", arguments.user_quota,
                 "The most memory that one user may hold (default: half of the host's)")
      ->type_name("SIZE");
  app.add_flag("--temporary", arguments.temporary,
               "When standard input closes, stop and remove the runtime directory");
}

Result<Settings> settings_from(const Arguments& arguments) {
  constexpr std::uint64_t kMostObjects = 262144;
  Settings settings{.node = TRY(parse_node_id(arguments.node)),
                    .nodes = {},
                    .fabrics = arguments.fabrics,
                    .runtime_dir = std::filesystem::absolute(arguments.runtime_dir),
                    .limits = {}};
  std::set<NodeId> nodes{settings.node};
  for (const std::string& text : arguments.nodes) {
    nodes.insert(TRY(parse_node_id(text)));
  }
  if (nodes.size() > local::kMaxNodes) {
    return fail(Errc::invalid_argument, "a cluster has at most {} nodes", local::kMaxNodes);
  }
  settings.nodes.assign(nodes.begin(), nodes.end());
  const auto size_or = [](const std::string& text, std::uint64_t fallback) {
    return text.empty() ? Result<std::uint64_t>(fallback) : parse_size(text);
  };
  settings.limits.node_memory = TRY(size_or(arguments.memory_limit, os::total_memory() / 4 * 3));
  settings.limits.user_memory = TRY(size_or(arguments.user_quota, os::total_memory() / 2));
  settings.limits.user_objects = std::min(os::raise_descriptor_limit() / 4 * 3, kMostObjects);
  return settings;
}

/// Before any thread starts, so that all of them inherit the mask.
Result<os::Fd> catch_stop_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  ::sigaddset(&signals, SIGINT);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  os::Fd fd(::signalfd(-1, &signals, SFD_CLOEXEC));
  if (!fd) {
    return fail_errno(errno, "catch signals");
  }
  return fd;
}

Result<> serve(const Arguments& arguments) {
  const Settings settings = TRY(settings_from(arguments));
  const os::Fd signals = TRY(catch_stop_signals());
  start_log(settings.node);
  const auto loop = TRY(os::EventLoop::create());
  const auto stop = [&] { loop->stop(); };
  const auto on_signal = TRY(loop->watch(signals.get(), stop));
  const auto on_hang_up =
      arguments.temporary ? TRY(loop->watch(STDIN_FILENO, stop)) : os::EventLoop::Watch();
  {
    const auto node = TRY(Node::start(*loop, settings));
    log_info(fmt::format("release {} serves {}", PORPOISE_VERSION, settings.runtime_dir.native()));
    loop->run();
  }
  log_info("stopped");
  if (arguments.temporary && os::wait_readable(STDIN_FILENO, {})) {
    local::remove_cluster_files(settings.runtime_dir);
    ::rmdir(settings.runtime_dir.c_str());
  }
  return {};
}

int run(int argc, char** argv) {
  CLI::App app("The manager of one Porpoise node. `porpoise local up` starts these for you.",
               "dis_nodemgr");
  Arguments arguments;
  declare(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const Result<> served = serve(arguments);
  if (!served) {
    fmt::print(stderr, "dis_nodemgr: {}\n", served.error().message());
  }
  return served ? 0 : 1;
}

}  // namespace
}  // namespace porpoise::nodemgr

int main(int argc, char** argv) {
  try {
    return porpoise::nodemgr::run(argc, argv);
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "dis_nodemgr: %s\n", error.what());
    return 1;
  }
}
