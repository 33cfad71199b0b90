// `porpoise ip`: the interface dis0 of this host's nodes.
#include "control/table.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/output.hpp"
#include "sisci/local/blocking_client.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::cli {
namespace {

Result<local::InterfaceState> interface_of(const std::filesystem::path& dir, NodeId node) {
  auto client = TRY(local::BlockingClient::connect(dir, node));
  return client.ask(local::GetInterface{});
}

std::string_view state_word(const local::InterfaceState& state) {
  if (state.status) {
    return state.status->has_carrier ? "up" : "no_carrier";
  }
  return state.settings.networks.empty() ? "off" : "not_running";
}

Json interface_json(NodeId node, const local::InterfaceState& state) {
  Json json{{"node", number(node)}, {"state", state_word(state)}};
  if (const auto& status = state.status) {
    const local::InterfaceCounts& counts = status->counts;
    json.update({{"addresses", status->addresses},
                 {"mtu", status->mtu},
                 {"channels", counts.channels},
                 {"packets_sent", counts.packets_sent},
                 {"bytes_sent", counts.bytes_sent},
                 {"packets_received", counts.packets_received},
                 {"bytes_received", counts.bytes_received}});
    for (const auto& [cause, packets] : counts.drops) {
      json["drops"][cause] = packets;
    }
  }
  return json;
}

control::Table::Row interface_row(NodeId node, const local::InterfaceState& state) {
  control::Table::Row row{std::to_string(number(node)), std::string(state_word(state))};
  if (const auto& status = state.status) {
    std::vector<std::string> drops;
    for (const auto& [cause, packets] : status->counts.drops) {
      if (packets != 0) {
        drops.push_back(fmt::format("{} {}", packets, cause));
      }
    }
    row.insert(row.end(), {join(status->addresses, " "), std::to_string(status->mtu),
                           size_text(status->counts.bytes_sent),
                           size_text(status->counts.bytes_received), join(drops, ", ")});
  }
  return row;
}

Result<int> report_interfaces(std::optional<NodeId> only, bool as_json) {
  const std::filesystem::path dir = local::find_runtime_dir();
  control::Table table(
      {"NODE", "STATE", "ADDRESSES", "MTU", "SENT", "RECEIVED", "DROPPED PACKETS"});
  Json rows = Json::array();
  bool is_healthy = true;
  for (const NodeId node : only ? std::vector{*only} : TRY(local::list_nodes(dir))) {
    const Result<local::InterfaceState> state = interface_of(dir, node);
    is_healthy = is_healthy && state && (state_word(*state) == "up" || state_word(*state) == "off");
    if (state) {
      table.add(interface_row(node, *state));
      rows.push_back(interface_json(node, *state));
    } else {
      fmt::print(stderr, "porpoise: {}\n", state.error().message());
    }
  }
  as_json ? print_json({{"nodes", rows}}) : table.print();
  return is_healthy ? 0 : 1;
}

}  // namespace

void add_ip_command(CLI::App& app) {
  CLI::App& ip = *app.add_subcommand("ip", "Show the IP interface dis0 of this host's nodes");
  const auto node = std::make_shared<std::optional<NodeId>>();
  add_node_option(ip, *node, "Only that of this node");
  ip.footer("[ip] in cluster.toml turns it on, and dis_ipd serves it. Counts lag by up to 1 s.");
  set_reporting_action(ip, [node](bool as_json) { return report_interfaces(*node, as_json); });
}

}  // namespace porpoise::cli
