#include "nodemgr/assignment.hpp"

#include "control/files.hpp"
#include "control/json.hpp"
#include "control/log.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::nodemgr {
namespace {

Result<NodeId> node_id_of(std::uint32_t id) { return parse_node_id(std::to_string(id)); }

template <class T>
void fill_in(std::optional<T>& own, bool is_assigned, const T& assigned) {
  if (!own && is_assigned) {
    own = assigned;
  }
}

Result<> take_members(const proto::Assignment& assignment, Settings& settings) {
  std::set<NodeId> nodes{settings.node};
  for (const proto::Member& member : assignment.members()) {
    const NodeId node = TRY(node_id_of(member.node()));
    if (nodes.insert(node).second && !member.address().empty()) {
      settings.network.peers[node] = member.address();
      settings.network.keys[node] = member.key();
    }
  }
  settings.nodes.assign(nodes.begin(), nodes.end());
  return {};
}

Ethernet ethernet_of(const proto::EthernetPlan& plan) {
  Ethernet ethernet{plan.interface(),
                    named<Encapsulation>(kEncapsulationNames, plan.encapsulation()),
                    static_cast<std::uint16_t>(plan.ethertype())};
  if (plan.has_port()) {
    ethernet.port = static_cast<std::uint16_t>(plan.port());
  }
  return ethernet;
}

Result<> take_adapters(const proto::Assignment& assignment, Settings& settings) {
  settings.fabric = named<FabricKind>(kFabricNames, assignment.fabric());
  const bool has_own_devices = !settings.devices.empty();
  for (const proto::AdapterPlan& plan : assignment.adapters()) {
    Cabling& cabling = settings.cabling.emplace_back(Cabling{.is_mesh = plan.mesh()});
    for (const std::uint32_t neighbour : plan.neighbours()) {
      cabling.neighbours.push_back(TRY(node_id_of(neighbour)));
    }
    if (plan.has_eth()) {
      settings.ethernets.push_back(ethernet_of(plan.eth()));
    } else {
      ++settings.fabrics;
    }
    if (!has_own_devices && !plan.cards().empty()) {
      settings.devices.emplace_back(plan.cards().begin(), plan.cards().end());
    }
  }
  return {};
}

local::PoolPlan pool_of(const proto::Assignment& assignment) {
  local::PoolPlan pool;
  for (const proto::Member& member : assignment.members()) {
    if (member.lent_devices() != 0) {
      pool.lenders.push_back({static_cast<NodeId>(member.node()), member.lent_devices()});
    }
  }
  for (const proto::Package& package : assignment.packages()) {
    pool.packages.push_back(
        {package.name(), package.version(), package.checksum(), package.size()});
  }
  return pool;
}

}  // namespace

Result<StoredAssignments> load_assignments(const std::filesystem::path& dir) {
  StoredAssignments stored;
  TRY(control::load_versioned(dir / control::kSeedFile, control::kNetworkVersion, stored.seed));
  const Result<> loaded = control::load_versioned(dir / control::kAssignmentFile,
                                                  control::kNetworkVersion, stored.latest);
  if (!loaded && loaded.error().code() != Errc::not_found) {
    log_warning(fmt::format("{}; the network manager will send another", loaded.error().message()));
  }
  if (!loaded || stored.latest.node() != stored.seed.node() ||
      stored.latest.key() != stored.seed.key()) {
    stored.latest = stored.seed;
  }
  return stored;
}

Result<> save_assignment(const std::filesystem::path& dir, const proto::Assignment& assignment) {
  // A local cluster ends with its host.
  return control::replace_file(
      dir / control::kAssignmentFile, control::to_json_text(assignment), control::Secrecy::open,
      assignment.manager().empty() ? control::Durability::crash : control::Durability::power_loss);
}

Result<Settings> settings_for(const proto::Assignment& assignment, Settings own) {
  if (assignment.adapters().empty() || assignment.heartbeat_ms() == 0 ||
      assignment.adapters_size() > static_cast<int>(local::kMaxAdapters) ||
      assignment.members_size() > static_cast<int>(local::kMaxNodes)) {
    return fail(Errc::invalid_argument, "the node's assignment is malformed");
  }
  own.node = TRY(node_id_of(assignment.node()));
  TRY(take_members(assignment, own));
  TRY(take_adapters(assignment, own));
  own.heartbeat = std::chrono::milliseconds(assignment.heartbeat_ms());
  if (own.network.listen.empty() || assignment.listen().empty()) {
    own.network.listen = assignment.listen();
  }
  fill_in(own.memory_limit, assignment.has_memory_limit(), assignment.memory_limit());
  fill_in(own.user_quota, assignment.has_user_quota(), assignment.user_quota());
  const proto::SocketSettings& sockets = assignment.sockets();
  fill_in(own.sockets.on, sockets.has_enabled(), sockets.enabled());
  fill_in(own.sockets.budget, sockets.has_memory(), sockets.memory());
  fill_in(own.sockets.spin_microseconds, sockets.has_spin_us(), sockets.spin_us());
  fill_in(own.sockets.rules, sockets.has_rules(), sockets.rules());
  own.ip.networks.assign(assignment.ip().networks().begin(), assignment.ip().networks().end());
  fill_in(own.ip.mtu, assignment.ip().has_mtu(), assignment.ip().mtu());
  own.pool = pool_of(assignment);
  return own;
}

Settings in_shape_of(const Settings& present, Settings next) {
  next.fabric = present.fabric;
  next.fabrics = present.fabrics;
  next.ethernets = present.ethernets;
  next.devices = present.devices;
  next.network.listen = present.network.listen;
  return next;
}

bool has_same_shape(const Settings& present, const Settings& next) {
  return present.fabric == next.fabric && present.fabrics == next.fabrics &&
         present.ethernets == next.ethernets && present.devices == next.devices &&
         present.network.listen == next.network.listen;
}

}  // namespace porpoise::nodemgr
