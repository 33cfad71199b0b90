// `porpoise sockets` and its subcommands.
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/output.hpp"
#include "networkmgr/cli/sockets_report.hpp"
#include "sisci/local/blocking_client.hpp"
#include "sisci/os/failure.hpp"
#include "supersockets/rules.hpp"

namespace porpoise::cli {
namespace {

struct SocketChange {
  std::optional<NodeId> node;
  local::SetSockets request;
};

Result<> set_on_node(const std::filesystem::path& dir, NodeId node,
                     const local::SetSockets& request) {
  auto client = TRY(local::BlockingClient::connect(dir, node));
  TRY(client.ask(request));
  return {};
}

/// A node that fails does not keep the change from the others.
Result<int> make_change(const SocketChange& change, std::string_view outcome, bool as_json) {
  const std::filesystem::path dir = local::find_runtime_dir();
  std::vector<NodeId> changed;
  std::set<std::string> failures;
  for (const NodeId node : change.node ? std::vector{*change.node} : TRY(local::list_nodes(dir))) {
    if (const Result<> set = set_on_node(dir, node, change.request); set) {
      changed.push_back(node);
    } else if (failures.insert(set.error().message()).second) {
      fmt::print(stderr, "porpoise: {}\n", set.error().message());
    }
  }
  if (as_json) {
    print_json({{"changed", changed}, {"errors", failures}});
  } else if (!changed.empty()) {
    fmt::print("{} on node{} {}.\n", outcome, changed.size() == 1 ? "" : "s", nodes_text(changed));
  }
  return failures.empty() ? 0 : 1;
}

CLI::App& add_change(CLI::App& sockets, const std::string& name, const std::string& help,
                     SocketChange& change) {
  CLI::App& command = *sockets.add_subcommand(name, help);
  add_node_option(command, change.node, "Only this node (default: all on this host)");
  return command;
}

void add_switch(CLI::App& sockets, const std::string& name, bool on, const std::string& help) {
  const auto change = std::make_shared<SocketChange>();
  change->request.on = on;
  set_reporting_action(add_change(sockets, name, help, *change), [change, name](bool as_json) {
    return make_change(*change, "Sockets are " + name, as_json);
  });
}

void add_set_command(CLI::App& sockets) {
  const auto change = std::make_shared<SocketChange>();
  local::SetSockets& request = change->request;
  CLI::App& set = add_change(sockets, "set", "Change settings until the manager restarts", *change);
  add_parsed(set, "--memory", request.budget, parse_size, "The most memory for a node's rings")
      ->type_name("SIZE");
  set.add_option("--spin", request.spin_microseconds, "How long a call may spin before it sleeps")
      ->check(CLI::Range(0, 1'000'000))
      ->type_name("MICROSECONDS");
  set.add_option_function<std::string>(
         "--rules", [&request](const std::string& rules) { request.rules = rules; },
         "Which connections to accelerate; '' for all")
      ->type_name("RULES");
  set.footer("Example:\n  porpoise sockets set --rules 'deny :22, allow 10.0.0.0/8, deny *'");
  set_reporting_action(set, [change](bool as_json) -> Result<int> {
    const local::SetSockets& asked = change->request;
    if (!asked.budget && !asked.spin_microseconds && !asked.rules) {
      throw CLI::RequiredError("One of --memory, --spin and --rules");
    }
    TRY(sockets::Rules::parse(asked.rules.value_or("")));
    return make_change(*change, "The settings are changed", as_json);
  });
}

}  // namespace

void add_sockets_command(CLI::App& app) {
  CLI::App& sockets =
      *app.add_subcommand("sockets", "List TCP connections, UDP flows and their paths");
  sockets.require_subcommand(0, 1);
  add_switch(sockets, "off", false, "Move all traffic to the kernel, and keep it there");
  add_switch(sockets, "on", true, "Accelerate them again");
  add_set_command(sockets);
  add_service_commands(sockets);
  const auto node = std::make_shared<std::optional<NodeId>>();
  const auto pid = std::make_shared<std::optional<pid_t>>();
  CLI::Option* only = add_node_option(sockets, *node, "Only those of this node");
  sockets.add_option("--why", *pid, "Explain why this process is not accelerated")
      ->check(CLI::Range(1, std::numeric_limits<pid_t>::max()).description(""))
      ->type_name("PID")
      ->excludes(only);
  const CLI::Option* json = sockets.add_flag("--json")->description("Print JSON");
  sockets.footer("SENT and RECEIVED count bytes over the fabric. Only an admin sees other users'.");
  set_action(sockets, [=] {
    const bool as_json = json->count() != 0;
    return *pid ? explain_program(**pid, as_json) : report_sockets(*node, as_json);
  });
}

}  // namespace porpoise::cli
