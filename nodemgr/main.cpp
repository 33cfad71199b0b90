// dis_nodemgr: the manager of one node.
#include <sys/signalfd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "nodemgr/log.hpp"
#include "nodemgr/node.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::nodemgr {
namespace {

constexpr std::uint16_t kPeerPort = 3444;

struct Arguments {
  std::string node;
  std::vector<std::string> nodes;
  std::string fabric = "shm";
  unsigned fabrics = 0;
  std::vector<std::string> devices;
  std::vector<std::string> peers;
  std::string listen = "[::]";
  std::string certificates = "/etc/porpoise";
  std::string runtime_dir = local::own_runtime_dir();
  std::string user_quota;
  std::string memory_limit;
  std::string sockets_memory;
  local::SetSockets sockets;
  bool temporary = false;
};

void declare(CLI::App& app, Arguments& arguments) {
  app.set_version_flag("--version", PORPOISE_VERSION);
  app.add_option("--node", arguments.node, "This node's id: 4, 8, 12, ...")
      ->required()
      ->type_name("ID");
  app.add_option("--nodes", arguments.nodes, "The other nodes on this host, such as 4,8")
      ->delimiter(',')
      ->type_name("IDS");
  app.add_option("--fabric", arguments.fabric, "The kind of fabric")
      ->transform(CLI::IsMember({"shm", "ntb"}, CLI::ignore_case))
      ->capture_default_str();
  app.add_option("--fabrics", arguments.fabrics,
                 "shm: how many fabrics, one adapter on each (default: 1)")
      ->check(CLI::Range(std::size_t{1}, local::kMaxAdapters));
  app.add_option("--devices", arguments.devices,
                 "ntb: the PCI addresses of adapters 0, 1, ... (default: all, by address)")
      ->delimiter(',')
      ->type_name("ADDRESSES");
  app.add_option("--peer", arguments.peers, "A node on another host; give one for each")
      ->type_name("ID=HOST[:PORT]");
  app.add_option("--listen", arguments.listen, "Where those nodes reach this one, on port 3444")
      ->type_name("HOST[:PORT]")
      ->capture_default_str();
  app.add_option("--certificates", arguments.certificates,
                 "For those nodes: where ca.pem, node-ID.pem and node-ID.key are")
      ->type_name("DIR")
      ->capture_default_str();
  app.add_option("--runtime-dir", arguments.runtime_dir, "Where the cluster's sockets live")
      ->type_name("DIR")
      ->capture_default_str();
  app.add_option(
         "--memory-limit", arguments.memory_limit,
         "The most memory that all users may hold (default: 3/4 of the host's; ntb: the pool)")
      ->type_name("SIZE");
  app.add_option("--user-quota", arguments.user_quota,
                 "The most memory that one user may hold (default: half of the host's or the pool)")
      ->type_name("SIZE");
  app.add_option("--sockets-memory", arguments.sockets_memory,
                 "The most memory for SuperSockets' rings (default: 256M, or half of the limit)")
      ->type_name("SIZE");
  app.add_option("--sockets-spin", arguments.sockets.spin_microseconds,
                 "How long a call on a socket may spin before it sleeps (default: 50)")
      ->type_name("MICROSECONDS");
  app.add_option("--sockets-rules", arguments.sockets.rules,
                 "Which connections to accelerate, such as 'deny :22, allow 10.0.0.0/8, deny *'")
      ->type_name("RULES");
  app.add_flag("--temporary", arguments.temporary,
               "When standard input closes, stop and remove the runtime directory");
}

Result<Network> network_from(const Arguments& arguments, NodeId own) {
  Network network;
  network.listen = TRY(parse_endpoint(arguments.listen, kPeerPort));
  network.certificates = arguments.certificates;
  for (const std::string_view peer : arguments.peers) {
    const std::size_t sign = peer.find('=');
    if (sign == std::string_view::npos) {
      return fail(Errc::invalid_argument, "--peer takes ID=HOST, such as 8=host-b, not '{}'", peer);
    }
    const NodeId node = TRY(parse_node_id(peer.substr(0, sign)));
    std::string address = TRY(parse_endpoint(peer.substr(sign + 1), kPeerPort));
    // Its own entry is passed over, so that all hosts can be given one list.
    if (node != own && !network.peers.emplace(node, std::move(address)).second) {
      return fail(Errc::invalid_argument, "node {} has two --peer options", number(node));
    }
  }
  return network;
}

Result<std::vector<NodeId>> nodes_from(const Arguments& arguments, const Settings& settings) {
  std::set<NodeId> nodes{settings.node};
  for (const std::string& text : arguments.nodes) {
    nodes.insert(TRY(parse_node_id(text)));
  }
  for (const auto& [node, address] : settings.network.peers) {
    nodes.insert(node);
  }
  if (nodes.size() > local::kMaxNodes) {
    return fail(Errc::invalid_argument, "a cluster has at most {} nodes", local::kMaxNodes);
  }
  if (settings.fabric == FabricKind::ntb && nodes.size() != settings.network.peers.size() + 1) {
    return fail(Errc::invalid_argument,
                "on ntb each node is a host of its own; name the others with --peer ID=HOST");
  }
  return std::vector(nodes.begin(), nodes.end());
}

Result<std::optional<std::uint64_t>> size_if_given(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(TRY(parse_size(text)));
}

Result<Settings> settings_from(const Arguments& arguments) {
  constexpr std::uint64_t kMostObjects = 262144;
  const bool on_ntb = arguments.fabric == "ntb";
  if (on_ntb ? arguments.fabrics != 0 : !arguments.devices.empty()) {
    return fail(Errc::invalid_argument, "--fabrics goes with --fabric shm, and --devices with ntb");
  }
  Settings settings;
  settings.node = TRY(parse_node_id(arguments.node));
  settings.fabric = on_ntb ? FabricKind::ntb : FabricKind::shm;
  settings.fabrics = std::max(arguments.fabrics, 1U);
  settings.devices = arguments.devices;
  settings.network = TRY(network_from(arguments, settings.node));
  settings.nodes = TRY(nodes_from(arguments, settings));
  settings.runtime_dir = std::filesystem::absolute(arguments.runtime_dir);
  settings.memory_limit = TRY(size_if_given(arguments.memory_limit));
  settings.user_quota = TRY(size_if_given(arguments.user_quota));
  settings.sockets = arguments.sockets;
  settings.sockets.budget = TRY(size_if_given(arguments.sockets_memory));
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
  auto on_signal = TRY(loop->watch(signals.get(), stop));
  auto on_hang_up =
      arguments.temporary ? TRY(loop->watch(STDIN_FILENO, stop)) : os::EventLoop::Watch();
  {
    const auto node = TRY(Node::start(*loop, settings));
    log_info(fmt::format("release {} serves {}", PORPOISE_VERSION, settings.runtime_dir.native()));
    loop->run();
    on_signal.reset();
    on_hang_up.reset();
    node->wind_down();
  }
  log_info("stopped");
  if (arguments.temporary && os::wait_readable(STDIN_FILENO, {})) {
    local::remove_cluster_files(settings.runtime_dir);
    ::rmdir(settings.runtime_dir.c_str());
  }
  return {};
}

int run(int argc, char** argv) {
  CLI::App app(
      "The manager of one Porpoise node. On shm, `porpoise local up` starts these for you.",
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
