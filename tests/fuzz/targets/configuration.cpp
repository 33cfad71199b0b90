// cluster.toml: reading it, laying it out for the nodes, and editing it.
#include "networkmgr/config/writer.hpp"
#include "networkmgr/store/assignments.hpp"
#include "nodemgr/assignment.hpp"
#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

using namespace networkmgr;

void hand_out(const Plan& plan) {
  proto::ManagerState state;
  for (const NodeId node : plan.nodes()) {
    proto::NodeRecord& record = *state.add_nodes();
    record.set_node(static_cast<std::uint32_t>(node));
    record.set_host(plan.find(node)->host);
  }
  for (const proto::NodeRecord& record : state.nodes()) {
    insist(nodemgr::settings_for(assignment_for(plan, state, record), {}).has_value(),
           "a node takes its share of a good configuration");
  }
}

void read_configuration(Input input) {
  const std::string text(input.rest());
  auto config = parse_config(text, kConfigFile);
  if (!config) {
    return insist(std::string_view(config.error().message()).starts_with(kConfigFile),
                  "a refusal names its file");
  }
  assign_ids(*config, {});
  hand_out(Plan(*config));
  for (const NodeConfig& node : {config->nodes.front(), config->nodes.back()}) {
    for (const std::string& edited : {without_node(text, node), with_node(text, node),
                                      with_host(text, node, node.id.value(), "other")}) {
      std::ignore = parse_config(edited, kConfigFile);
    }
  }
  const auto again = parse_config(first_config(*config), kConfigFile);
  insist(!again || again->name == config->name, "a name is written as it was read");
}

Seeds configurations() {
  constexpr const char* kEveryKey = R"(version = 1
[cluster]
name = "rack \"7\""
fabric = "ntb"
heartbeat_ms = 50
flap_limit = 5
flap_seconds = 60
[manager]
address = "head:3443"
listen = "[::]:3443"
page = "any"
on_change = "/bin/true"
[memory]
limit = "16G"
user_quota = 4096
[sockets]
enabled = true
memory = "256M"
spin_us = 50
rules = "deny :22, allow 10.0.0.0/8"
[[fabric]]
topology = "ring"
lanes = 8
speed = 16
[[fabric]]
cables = [["a", "b"], ["a", "c"]]
[[node]]
host = "a"
id = 8
label = "top"
cards = ["3b:00.0", ["5e:00.0", "86:00.0"]]
[[node]]
host = "b"
[[node]]
host = "c"
)";
  return {kEveryKey,
          "\xef\xbb\xbfversion = 1\r\n[cluster]\r\nfabric = 'SHM'\r\n[[node]]\r\nhost = 'a'\r\n",
          "version = 1\nnode = [{host = 'a'}, {host = 'b'}]\nmanager.address = 'a'\n"};
}

}  // namespace

Target configuration() { return {"configuration", read_configuration, configurations}; }

}  // namespace porpoise::fuzz
