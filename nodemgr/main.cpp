// dis_nodemgr: the manager of one node.
#include "control/daemon.hpp"
#include "control/files.hpp"
#include "control/log.hpp"
#include "control/notify.hpp"
#include "nodemgr/agent.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::nodemgr {
namespace {

struct Arguments {
  std::string node;
  std::vector<std::string> nodes;
  std::string fabric = "shm";
  unsigned fabrics = 0;
  bool eth_fallback = false;
  std::string encapsulation = "raw";
  std::vector<std::string> interfaces;
  std::vector<std::string> devices;
  std::vector<std::string> peers;
  std::string listen;
  std::string config_dir = control::config_dir();
  std::string runtime_dir = local::own_runtime_dir();
  std::string user_quota;
  std::string memory_limit;
  std::string sockets_memory;
  local::SetSockets sockets;
  bool temporary = false;
};

void declare(CLI::App& app, Arguments& arguments) {
  app.add_option("--config-dir,--certificates", arguments.config_dir,
                 "Where node.json, ca.pem, node-ID.pem and node-ID.key are")
      ->type_name("DIR")
      ->capture_default_str();
  CLI::Option* const node = app.add_option("--node", arguments.node,
                                           "Run without a network manager, as node 4, 8, 12, ...")
                                ->type_name("ID");
  app.add_option("--nodes", arguments.nodes, "The other nodes on this host, such as 4,8")
      ->delimiter(',')
      ->needs(node)
      ->type_name("IDS");
  app.add_option("--fabric", arguments.fabric, "The kind of fabric")
      ->transform(CLI::IsMember({"shm", "ntb", "eth"}, CLI::ignore_case))
      ->needs(node)
      ->capture_default_str();
  app.add_option("--fabrics", arguments.fabrics,
                 "How many fabrics, one adapter on each (default: 1; ntb: one for each card)")
      ->needs(node)
      ->check(CLI::Range(std::size_t{1}, local::kMaxAdapters));
  app.add_flag("--eth-fallback", arguments.eth_fallback, "Add an eth fabric after those")
      ->needs(node);
  app.add_option("--encapsulation", arguments.encapsulation,
                 "eth: raw frames for programs that may send them, or udp for all")
      ->transform(CLI::IsMember({"raw", "udp"}, CLI::ignore_case))
      ->needs(node)
      ->capture_default_str();
  app.add_option("--interfaces", arguments.interfaces,
                 "eth: each fabric's interface (default: the one that leads to the peers)")
      ->delimiter(',')
      ->type_name("NAMES");
  app.add_option("--devices", arguments.devices,
                 "ntb: the PCI addresses of adapters 0, 1, ...; + joins the cards of one")
      ->delimiter(',')
      ->type_name("ADDRESSES");
  app.add_option("--peer", arguments.peers, "A node on another host; give one for each")
      ->needs(node)
      ->type_name("ID=HOST[:PORT]");
  app.add_option("--listen", arguments.listen,
                 "Where other hosts reach this one (default: all addresses, port 3444)")
      ->type_name("HOST[:PORT]");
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

Result<> add_peers(const Arguments& arguments, NodeId own, Network& network) {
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
  if (network.peers.empty() || network.listen.empty()) {
    network.listen = network.peers.empty() ? "" : fmt::format("[::]:{}", kPeerPort);
  }
  return {};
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

/// What a node may be told with a network manager or without.
Result<Settings> own_settings_from(const Arguments& arguments) {
  constexpr std::uint64_t kMostObjects = 262144;
  Settings settings;
  for (const std::string& cards : arguments.devices) {
    settings.devices.push_back(CLI::detail::split(cards, '+'));
  }
  settings.interfaces = arguments.interfaces;
  if (!arguments.listen.empty()) {
    settings.network.listen = TRY(parse_endpoint(arguments.listen, kPeerPort));
  }
  settings.network.certificates = std::filesystem::absolute(arguments.config_dir);
  settings.runtime_dir = std::filesystem::absolute(arguments.runtime_dir);
  settings.memory_limit = TRY(size_if_given(arguments.memory_limit));
  settings.user_quota = TRY(size_if_given(arguments.user_quota));
  settings.sockets = arguments.sockets;
  settings.sockets.budget = TRY(size_if_given(arguments.sockets_memory));
  const std::uint64_t descriptors = os::raise_descriptor_limit();
  settings.limits.user_objects = std::min(descriptors / 4 * 3, kMostObjects);
  settings.limits.node_objects = descriptors / 8 * 7;
  return settings;
}

Result<Settings> settings_from(const Arguments& arguments) {
  const auto kind = named<FabricKind>(kFabricNames, arguments.fabric);
  if (kind != FabricKind::ntb && !arguments.devices.empty()) {
    return fail(Errc::invalid_argument, "--devices goes with --fabric ntb");
  }
  Settings settings = TRY(own_settings_from(arguments));
  settings.node = TRY(parse_node_id(arguments.node));
  settings.fabric = kind;
  settings.fabrics = kind == FabricKind::eth ? 0 : arguments.fabrics;
  settings.ethernets.resize(
      (kind == FabricKind::eth ? std::max(arguments.fabrics, 1U) : 0) +
          (arguments.eth_fallback ? 1 : 0),
      {.encapsulation = named<Encapsulation>(kEncapsulationNames, arguments.encapsulation)});
  TRY(add_peers(arguments, settings.node, settings.network));
  settings.nodes = TRY(nodes_from(arguments, settings));
  return settings;
}

/// Serves until the loop is stopped, and calls `on_stopped` before it winds down.
Result<> run_node(os::EventLoop& loop, const Arguments& arguments,
                  const std::function<void()>& on_stopped) {
  const auto run = [&](const Settings& settings, auto& node, auto serve) {
    log_info(fmt::format("release {} serves {}", this_release(), settings.runtime_dir.native()));
    control::notify_ready();
    serve();
    on_stopped();
    node.wind_down();
  };
  if (arguments.node.empty()) {
    const Settings own = TRY(own_settings_from(arguments));
    start_log("node");
    const auto agent = TRY(Agent::start(loop, own));
    run(own, *agent, [&] { agent->run(); });
  } else {
    const Settings settings = TRY(settings_from(arguments));
    start_log(fmt::format("node {}", number(settings.node)));
    const auto node = TRY(Node::start(loop, settings));
    run(settings, *node, [&] { loop.run(); });
  }
  return {};
}

Result<> serve(const Arguments& arguments) {
  if (arguments.node.empty() && !control::exists(arguments.config_dir + "/" + control::kSeedFile)) {
    return fail(Errc::not_found,
                "there is no {} in {}; copy this node's folder there from the network manager's "
                "nodes/, or give --node to run without a network manager",
                control::kSeedFile, arguments.config_dir);
  }
  const os::Fd signals = TRY(control::catch_signals({SIGTERM, SIGINT}));
  const auto loop = TRY(os::EventLoop::create());
  const auto stop = [&] { loop->stop(); };
  auto on_signal = TRY(loop->watch(signals.get(), stop));
  auto on_hang_up =
      arguments.temporary ? TRY(loop->watch(STDIN_FILENO, stop)) : os::EventLoop::Watch();
  TRY(run_node(*loop, arguments, [&] {
    on_signal.reset();
    on_hang_up.reset();
  }));
  log_info("stopped");
  if (arguments.temporary && os::wait_readable(STDIN_FILENO, {})) {
    local::remove_cluster_files(arguments.runtime_dir);
    ::rmdir(arguments.runtime_dir.c_str());
  }
  return {};
}

int run(int argc, char** argv) {
  CLI::App app(
      "The manager of one Porpoise node. It takes its configuration from the network manager, "
      "unless it is given --node. On one host, `porpoise local up` starts these for you.",
      "dis_nodemgr");
  Arguments arguments;
  declare(app, arguments);
  return control::run_daemon(app, argc, argv, [&] { return serve(arguments); });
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
