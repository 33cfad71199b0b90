#include "networkmgr/store/assignments.hpp"

#include <set>

#include "control/network_format.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::networkmgr {
namespace {

std::string address_of(const Plan& plan, const std::string& host) {
  return plan.config().is_local() ? "" : parse_endpoint(host, nodemgr::kPeerPort).value_or("");
}

void describe(const nodemgr::Ethernet& eth, proto::EthernetPlan& plan) {
  plan.set_interface(eth.interface);
  plan.set_encapsulation(std::string(nodemgr::kEncapsulationNames.at(number(eth.encapsulation))));
  plan.set_ethertype(eth.ethertype);
  if (eth.port) {
    plan.set_port(*eth.port);
  }
}

void add_limits(const Config& config, proto::Assignment& assignment) {
  if (config.memory_limit) {
    assignment.set_memory_limit(*config.memory_limit);
  }
  if (config.user_quota) {
    assignment.set_user_quota(*config.user_quota);
  }
  proto::SocketSettings& sockets = *assignment.mutable_sockets();
  if (config.sockets.on) {
    sockets.set_enabled(*config.sockets.on);
  }
  if (config.sockets.budget) {
    sockets.set_memory(*config.sockets.budget);
  }
  if (config.sockets.spin_microseconds) {
    sockets.set_spin_us(*config.sockets.spin_microseconds);
  }
  if (config.sockets.rules) {
    sockets.set_rules(*config.sockets.rules);
  }
  for (const std::string& network : config.ip.networks) {
    assignment.mutable_ip()->add_networks(network);
  }
  if (config.ip.mtu) {
    assignment.mutable_ip()->set_mtu(*config.ip.mtu);
  }
}

}  // namespace

proto::Assignment seed_for(const Plan& plan, const proto::NodeRecord& node) {
  const Config& config = plan.config();
  proto::Assignment seed;
  seed.set_version(control::kNetworkVersion);
  seed.set_node(node.node());
  seed.set_key(node.key());
  seed.set_manager(config.manager.address);
  if (const std::string address = address_of(plan, node.host()); !address.empty()) {
    seed.set_listen(fmt::format("[::]:{}", port_of(address)));
  }
  seed.set_fabric(std::string(name(config.fabric)));
  seed.set_heartbeat_ms(static_cast<std::uint32_t>(config.heartbeat.count()));
  const NodeConfig& own = *plan.find(static_cast<NodeId>(node.node()));
  auto interface = own.interfaces.begin();
  for (std::size_t fabric = 0; fabric < plan.fabrics(); ++fabric) {
    proto::AdapterPlan& adapter = *seed.add_adapters();
    adapter.set_mesh(plan.is_mesh(fabric));
    if (std::optional<nodemgr::Ethernet> eth = config.fabrics[fabric].eth) {
      eth->interface = interface != own.interfaces.end() ? *interface++ : eth->interface;
      describe(*eth, *adapter.mutable_eth());
    } else if (!own.cards.empty()) {
      adapter.mutable_cards()->Add(own.cards[fabric].begin(), own.cards[fabric].end());
    }
  }
  add_limits(config, seed);
  return seed;
}

proto::Assignment assignment_for(const Plan& plan, const proto::ManagerState& state,
                                 const proto::NodeRecord& node) {
  proto::Assignment assignment = seed_for(plan, node);
  assignment.set_generation(state.generation());
  assignment.set_certificate(node.certificate());
  for (std::size_t fabric = 0; proto::AdapterPlan & adapter : *assignment.mutable_adapters()) {
    for (const NodeId neighbour : plan.neighbours(fabric++, static_cast<NodeId>(node.node()))) {
      adapter.add_neighbours(number(neighbour));
    }
  }
  for (const proto::NodeRecord& other : state.nodes()) {
    proto::Member& member = *assignment.add_members();
    member.set_node(other.node());
    member.set_address(address_of(plan, other.host()));
    member.set_key(other.key());
    member.set_lent_devices(other.lent_devices());
  }
  return assignment;
}

void assign_ids(Config& config, const proto::ManagerState& state) {
  std::set<NodeId> taken;
  for (const NodeConfig& node : config.nodes) {
    taken.insert(node.id.value_or(NodeId{}));
  }
  std::map<std::string, NodeId> former;
  for (const proto::NodeRecord& record : state.nodes()) {
    // Even that of a host that is leaving, or a new one would inherit its certificate.
    if (const auto id = static_cast<NodeId>(record.node()); taken.insert(id).second) {
      former[record.host()] = id;
    }
  }
  unsigned next = 0;
  for (NodeConfig& node : config.nodes) {
    if (const auto kept = former.find(node.host); !node.id && kept != former.end()) {
      node.id = kept->second;
    }
    while (!node.id) {
      if (const NodeId id = nth_node_id(next++); !taken.contains(id)) {
        node.id = id;
      }
    }
  }
}

}  // namespace porpoise::networkmgr
