// The commands that start, use and show a cluster: local, run, segments and link.
#include <cstdlib>

#include "networkmgr/cli/become.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/local_cluster.hpp"
#include "networkmgr/cli/manager_access.hpp"
#include "networkmgr/cli/output.hpp"
#include "networkmgr/cli/preload.hpp"
#include "networkmgr/cli/segments_report.hpp"
#include "sisci/local/blocking_client.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::cli {
namespace {

constexpr unsigned kMostLocalNodes = 256;

void add_up_command(CLI::App& local) {
  CLI::App& up =
      *local.add_subcommand("up", "Start the cluster, or those of its managers that died");
  const auto shape = std::make_shared<ClusterShape>();
  up.add_option("--nodes", shape->nodes, "How many nodes; their ids are 4, 8, 12, ... (default: 2)")
      ->check(CLI::Range(1U, kMostLocalNodes));
  up.add_option("--fabrics", shape->fabrics, "How many fabrics, one adapter on each (default: 1)")
      ->check(CLI::Range(1U, unsigned{local::kMaxAdapters}));
  up.add_option("--fabric", shape->fabric, "The kind of fabric (default: shm)")
      ->transform(CLI::IsMember({"shm", "eth"}, CLI::ignore_case));
  up.add_flag_callback(
      "--eth-fallback", [shape] { shape->eth_fallback = true; }, "Add an eth fabric after those");
  up.add_option("--encapsulation", shape->encapsulation,
                "eth: raw frames for programs that may send them, or udp for all (default: raw)")
      ->transform(CLI::IsMember({"raw", "udp"}, CLI::ignore_case));
  add_parsed(up, "--user-quota", shape->user_quota, parse_size,
             "The most memory that one user may hold on a node (default: half of the host's)")
      ->type_name("SIZE");
  up.add_flag_callback(
      "--no-manager", [shape] { shape->managed = false; },
      "Without a network manager, and so without heartbeats, events and the page");
  up.footer(
      "It returns when every node is ready. Example:\n  porpoise local up --nodes 4 --fabrics 2");
  set_reporting_action(up, [shape](bool as_json) -> Result<int> {
    const std::filesystem::path dir = local::own_runtime_dir();
    const auto [nodes, page] = TRY(start_cluster(dir, *shape));
    if (as_json) {
      print_json({{"runtime_dir", dir.native()}, {"nodes", nodes}, {"page", page}});
      return 0;
    }
    fmt::print("The cluster is up in {}, with node{} {}.\n", dir.native(),
               nodes.size() == 1 ? "" : "s", nodes_text(nodes));
    if (!page.empty()) {
      fmt::print("Its page is {}\n", page);
    }
    fmt::print("Start a program on it with: porpoise run --node {} -- PROGRAM\n",
               number(nodes.front()));
    return 0;
  });
}

void add_down_command(CLI::App& local) {
  CLI::App& down = *local.add_subcommand("down", "Stop the cluster");
  down.footer("Programs keep the connections that they have, but can make no new ones.");
  set_reporting_action(down, [](bool as_json) -> Result<int> {
    const std::filesystem::path dir = local::own_runtime_dir();
    const std::size_t stopped = TRY(stop_cluster(dir));
    as_json
        ? print_json({{"runtime_dir", dir.native()}, {"stopped", stopped}})
        : fmt::print("{} in {}.\n", stopped != 0 ? "Stopped the cluster" : "No cluster was running",
                     dir.native());
    return 0;
  });
}

Result<> add_preload() {
  for (const auto& [name, value] : TRY(preload_variables(variable))) {
    ::setenv(name.c_str(), value.c_str(), 1);
  }
  return {};
}

Result<int> become(std::optional<NodeId> wanted, bool with_sockets,
                   std::vector<std::string> words) {
  const Result<> chosen = choose_cluster(wanted);
  // A socket program needs no cluster, and is accelerated once there is one.
  if (!chosen && with_sockets && chosen.error().code() == Errc::no_node_manager) {
    fmt::print(stderr, "porpoise: sockets stay on TCP for now: {}\n", chosen.error().message());
    if (wanted) {
      ::setenv(local::kNodeVariable, std::to_string(number(*wanted)).c_str(), 1);
    }
  } else {
    TRY(chosen);
  }
  if (with_sockets) {
    TRY(add_preload());
  }
  return execute(std::move(words));
}

/// A node on this host is asked directly, so that this works without the network manager.
Result<> set_link(NodeId node, unsigned adapter, bool up) {
  auto client = local::BlockingClient::connect(local::find_runtime_dir(), node);
  if (client) {
    TRY(client->ask(local::SetLink{static_cast<AdapterNo>(adapter), up}));
    return {};
  }
  const auto manager = find_manager();
  if (!manager) {
    return Failure(client.error());
  }
  TRY((*manager)->call("SetLink", {{"node", node}, {"adapter", adapter}, {"up", up}},
                       kAdminPatience));
  return {};
}

void add_link_command(CLI::App& link, const std::string& name, bool up, const std::string& help) {
  struct Arguments {
    std::optional<NodeId> node;
    unsigned adapter = 0;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *link.add_subcommand(name, help);
  add_node_option(command, arguments->node, "The node whose link it is")->required();
  command.add_option("--adapter", arguments->adapter, "Which of its adapters (default: 0)")
      ->check(CLI::Range(0U, unsigned{UINT8_MAX}));
  set_reporting_action(command, [arguments, name, up](bool as_json) -> Result<int> {
    const NodeId node = arguments->node.value();
    TRY(set_link(node, arguments->adapter, up));
    as_json ? print_json({{"node", node}, {"adapter", arguments->adapter}, {"up", up}})
            : fmt::print("The link of node {}, adapter {}, is {}.\n", number(node),
                         arguments->adapter, name);
    return 0;
  });
}

}  // namespace

void add_local_commands(CLI::App& app) {
  CLI::App& local = *app.add_subcommand("local", "Start or stop a cluster on this host");
  local.require_subcommand(1);
  add_up_command(local);
  add_down_command(local);
}

void add_run_command(CLI::App& app, std::optional<std::span<char*>> program) {
  CLI::App& run = *app.add_subcommand("run", "Become a program on one of the nodes");
  const auto node = std::make_shared<std::optional<NodeId>>();
  add_node_option(run, *node, "The node (default: PORPOISE_NODE, or the lowest)");
  const CLI::Option* sockets =
      run.add_flag("--sockets")->description("Move its TCP and UDP traffic onto the fabric");
  run.prefix_command();
  run.footer(
      "The program and its arguments come last:\n  porpoise run --node 8 -- ./server --verbose");
  set_action(run, [node, sockets, &run, program]() -> Result<int> {
    std::vector<std::string> words = run.remaining();
    if (!words.empty() && words.front().starts_with('-')) {
      throw CLI::ExtrasError({words.front()});
    }
    if (!words.empty() && program) {
      words.emplace_back("--");
    }
    const auto rest = program.value_or(std::span<char*>());
    words.insert(words.end(), rest.begin(), rest.end());
    if (words.empty()) {
      throw CLI::RequiredError("A PROGRAM to run");
    }
    return become(*node, sockets->count() != 0, std::move(words));
  });
}

void add_segments_command(CLI::App& app) {
  CLI::App& segments = *app.add_subcommand("segments", "List segments and multicast groups");
  const auto node = std::make_shared<std::optional<NodeId>>();
  add_node_option(segments, *node, "Only those of this node");
  const CLI::Option* all = segments.add_flag("--all")->description("List interrupts and ports too");
  const CLI::Option* json = segments.add_flag("--json")->description("Print JSON");
  segments.footer(
      "MODE is the access of the owner, the group and others. EXPORTED lists adapters.");
  set_action(segments,
             [=] { return report_segments(*node, all->count() != 0, json->count() != 0); });
}

void add_link_commands(CLI::App& app) {
  CLI::App& link = *app.add_subcommand("link", "Disable or enable a link");
  link.require_subcommand(1);
  add_link_command(link, "down", false, "Disable a link, as if its cable were pulled");
  add_link_command(link, "up", true, "Enable it again");
}

}  // namespace porpoise::cli
