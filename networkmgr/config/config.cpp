#include "networkmgr/config/config.hpp"

#include <set>

#include "netif/addressing.hpp"
#include "networkmgr/config/cluster_values.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::networkmgr {
namespace {

using nodemgr::FabricKind;
using nodemgr::kFabricNames;

constexpr std::array<std::string_view, 4> kTopologyNames{"mesh", "chain", "ring", "cables"};
constexpr std::size_t kMostCablesOfANode = 64;

class ConfigReader {
 public:
  explicit ConfigReader(const std::string& file) : mistakes_(file) {}

  Result<Config> read(std::string_view text) {
    const std::optional<toml::table> root = parse_toml(text, mistakes_);
    if (root && has_version(*root, "version", kConfigVersion, mistakes_)) {
      read_root(*root);
    }
    TRY(mistakes_.verdict());
    return std::move(config_);
  }

 private:
  void read_root(const toml::table& root) {
    TableReader top(&root, "the top of the file", mistakes_);
    top.find("version");
    read_cluster(top.table("cluster"));
    read_manager(top.table("manager"));
    read_memory(top.table("memory"));
    read_sockets(top.table("sockets"));
    const auto fabrics = top.tables("fabric", local::kMaxAdapters);
    read_kinds(fabrics);
    for (const toml::table* node : top.tables("node", local::kMaxNodes)) {
      read_node(*node);
    }
    if (!root.contains("node")) {
      mistakes_.add(1, "the cluster has no node; add a [[node]] with a host");
    }
    read_ip(top.table("ip"));
    for (std::size_t index = 0; index < fabrics.size(); ++index) {
      read_fabric(*fabrics[index], config_.fabrics[index]);
    }
    check_ports(fabrics);
    if (config_.is_local() && !root["manager"]["address"] && config_.fabric == FabricKind::ntb) {
      mistakes_.add(root["manager"] ? line_of(*root.get("manager")) : 1,
                    "hosts on ntb must know where the manager is; give [manager] an address");
    }
  }

  /// Ahead of the rest, since nodes list their cards and interfaces by them.
  void read_kinds(const std::vector<const toml::table*>& sources) {
    config_.fabrics.resize(std::max<std::size_t>(sources.size(), 1));
    for (std::size_t index = 0; index < config_.fabrics.size(); ++index) {
      const toml::node* const given = sources.empty() ? nullptr : sources[index]->get("kind");
      const Result<FabricKind> kind =
          given != nullptr ? as_keyword<FabricKind>(kFabricNames)(*given) : config_.fabric;
      if (const Result<> taken = kind ? take_kind(index, *kind) : Failure(kind.error()); !taken) {
        mistakes_.add(line_of(given != nullptr ? *given : *sources[index]),
                      fmt::format("kind: {}", taken.error().message()));
      }
    }
  }

  Result<> take_kind(std::size_t index, FabricKind kind) {
    if (kind == FabricKind::eth) {
      config_.fabrics[index].eth.emplace();
    }
    if (kind != config_.fabric && (kind != FabricKind::eth || index == 0)) {
      return fail(Errc::invalid_argument,
                  "[cluster] has fabric = \"{}\", and only eth can come after that; change one",
                  name(config_.fabric));
    }
    if (kind != FabricKind::eth && config_.ethernets() != 0) {
      return fail(Errc::invalid_argument, "eth fabrics come last; move this one ahead of them");
    }
    if (kind == FabricKind::eth && config_.ethernets() > nodemgr::kMostEthernets) {
      return fail(Errc::invalid_argument, "a cluster has at most {} eth fabrics; remove this one",
                  nodemgr::kMostEthernets);
    }
    return {};
  }

  void read_cluster(TableReader table) {
    table.read("name", config_.name, as_name);
    table.read("fabric", config_.fabric, as_keyword<FabricKind>(kFabricNames));
    table.read("heartbeat_ms", config_.heartbeat, as_number<std::chrono::milliseconds>(10, 10'000));
    table.read("flap_limit", config_.flap_limit, as_number<unsigned>(2, 1000));
    table.read("flap_seconds", config_.flap_window, as_number<std::chrono::seconds>(1, 86'400));
  }

  void read_manager(TableReader table) {
    ManagerConfig& manager = config_.manager;
    table.read("address", manager.address, as_manager_address);
    table.read("listen", manager.listen, as_manager_address);
    table.read("page", manager.page, as_page);
    table.read("on_change", manager.on_change, as_program);
    if (config_.is_local()) {
      manager.listen.clear();
    } else if (manager.listen.empty()) {
      manager.listen = fmt::format("[::]:{}", port_of(manager.address));
    }
  }

  void read_memory(TableReader table) {
    table.read("limit", config_.memory_limit, as_size);
    table.read("user_quota", config_.user_quota, as_size);
  }

  void read_sockets(TableReader table) {
    table.read("enabled", config_.sockets.on, as_switch);
    table.read("memory", config_.sockets.budget, as_size);
    table.read("spin_us", config_.sockets.spin_microseconds,
               as_number<std::uint64_t>(0, 1'000'000));
    table.read("rules", config_.sockets.rules, as_rules);
  }

  /// After the manager and the nodes.
  void read_ip(TableReader table) {
    for (const auto& [key, width] : {std::pair("network", 32U), std::pair("network6", 128U)}) {
      std::string network;
      table.read(key, network, [&, width = width](const toml::node& node) {
        return as_network(node, width, config_);
      });
      if (!network.empty()) {
        config_.ip.networks.push_back(network);
      }
    }
    table.read("mtu", config_.ip.mtu,
               as_number<std::uint32_t>(netif::kSmallestMtu, netif::kLargestMtu));
  }

  void read_node(const toml::table& source) {
    TableReader table(&source, "[[node]]", mistakes_);
    NodeConfig node{.first_line = line_of(source)};
    table.read("host", node.host, as_host);
    table.read("id", node.id, as_node_id);
    table.read("label", node.label, as_name);
    table.read("cards", node.cards, [&](const toml::node& cards) {
      return as_cards(cards, config_.fabrics.size() - config_.ethernets());
    });
    table.read("interfaces", node.interfaces,
               [&](const toml::node& names) { return as_interfaces(names, config_.ethernets()); });
    for (const auto& [key, value] : source) {
      node.last_line = std::max<std::size_t>(node.last_line, value.source().end.line);
    }
    if (!source.contains("host")) {
      mistakes_.add(node.first_line, "this node has no host; add host = \"NAME\"");
    }
    if (node.host.empty()) {
      return;
    }
    node.lines_naming_it = {line_of(*source.get("host"))};
    if (const auto [other, is_new] = by_host_.emplace(node.host, config_.nodes.size()); !is_new) {
      mistakes_.add(node.lines_naming_it.front(),
                    fmt::format("the host {} is on line {} too; remove one of them", node.host,
                                config_.nodes[other->second].lines_naming_it.front()));
    }
    if (node.id && !by_id_.emplace(*node.id, node.host).second) {
      mistakes_.add(line_of(*source.get("id")),
                    fmt::format("{} has the NodeId {} already; choose another, or remove this "
                                "line to have one assigned",
                                by_id_[*node.id], number(*node.id)));
    }
    config_.nodes.push_back(std::move(node));
  }

  void read_fabric(const toml::table& source, FabricConfig& fabric) {
    TableReader table(&source, "[[fabric]]", mistakes_);
    const toml::node* const cables = table.find("cables");
    fabric.topology = cables != nullptr ? Topology::cables : Topology::mesh;
    table.read("topology", fabric.topology, as_keyword<Topology>(kTopologyNames));
    table.find("kind");
    if (fabric.eth) {
      read_ethernet(table, *fabric.eth);
    } else {
      table.read("lanes", fabric.lanes, as_number<unsigned>(1, 32));
      table.read("speed", fabric.speed, as_speed);
    }
    if ((cables != nullptr) != (fabric.topology == Topology::cables)) {
      mistakes_.add(line_of(source),
                    "topology = \"cables\" and a list of cables go together; give both or neither");
    } else if (cables != nullptr && !cables->is_array()) {
      mistakes_.add(line_of(*cables), "cables: write a list, such as [[\"a\", \"b\"]]");
    } else if (cables != nullptr) {
      std::map<std::string, std::size_t> counts;
      for (const toml::node& cable : *cables->as_array()) {
        if (const Result<> added = add_cable(cable, fabric, counts); !added) {
          mistakes_.add(line_of(cable), fmt::format("cables: {}", added.error().message()));
        }
      }
    }
  }

  static void read_ethernet(TableReader& table, nodemgr::Ethernet& eth) {
    table.read("interface", eth.interface, as_interface);
    table.read("encapsulation", eth.encapsulation,
               as_keyword<nodemgr::Encapsulation>(nodemgr::kEncapsulationNames));
    table.read("ethertype", eth.ethertype, as_ethertype);
    table.read("port", eth.port, as_number<std::uint16_t>(1, UINT16_MAX));
  }

  void check_ports(const std::vector<const toml::table*>& sources) {
    const auto port_of = [&](std::size_t index) -> std::size_t {
      const std::optional<nodemgr::Ethernet>& eth = config_.fabrics[index].eth;
      const std::size_t usual = nodemgr::kPeerPort + nodemgr::kEthernetPortOffset + index;
      return !eth ? 0 : eth->port ? *eth->port : usual;
    };
    std::multiset<std::size_t> ports{kManagerPort, nodemgr::kPeerPort};
    for (std::size_t index = 0; index < sources.size(); ++index) {
      ports.insert(port_of(index));
    }
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const toml::node* const given = sources[index]->get("port");
      if (given != nullptr && port_of(index) != 0 && ports.count(port_of(index)) > 1) {
        mistakes_.add(line_of(*given), "port: another fabric or a manager has it; choose another");
      }
    }
  }

  Result<> add_cable(const toml::node& cable, FabricConfig& fabric,
                     std::map<std::string, std::size_t>& counts) {
    if (!cable.is_array() || cable.as_array()->size() != 2) {
      return fail(Errc::invalid_argument, "write each as its two hosts, such as [\"a\", \"b\"]");
    }
    std::vector<std::string> ends;
    for (const toml::node& end : *cable.as_array()) {
      const std::string host = TRY(as_host(end));
      const auto node = by_host_.find(host);
      if (node == by_host_.end()) {
        return fail(Errc::invalid_argument,
                    "no node has the host {}; add its [[node]], or remove this cable", host);
      }
      if (++counts[host] > kMostCablesOfANode) {
        return fail(Errc::invalid_argument, "{} has more than {}; use topology = \"mesh\"", host,
                    kMostCablesOfANode);
      }
      config_.nodes[node->second].lines_naming_it.push_back(line_of(end));
      ends.push_back(host);
    }
    if (ends[0] == ends[1]) {
      return fail(Errc::invalid_argument, "this joins {} to itself; name two hosts", ends[0]);
    }
    fabric.cables.emplace_back(ends[0], ends[1]);
    return {};
  }

  Mistakes mistakes_;
  Config config_;
  std::map<std::string, std::size_t> by_host_;
  std::map<NodeId, std::string> by_id_;
};

}  // namespace

std::string_view name(Topology topology) { return kTopologyNames.at(number(topology)); }

Result<> check_interface(const std::string& name) {
  constexpr std::size_t kLongestInterface = 15;
  if (name.empty() || name.size() > kLongestInterface || printable(name) != name ||
      name.find_first_of(" /:") != std::string::npos) {
    return fail(Errc::invalid_argument,
                "'{}' is not an interface; write its name as `ip link` shows it, such as eno2",
                printable(name, 40));
  }
  return {};
}

Result<std::string> parse_host(std::string_view text) {
  std::string host = TRY(endpoint_of(text, nodemgr::kPeerPort));
  if (host.starts_with("0.0.0.0:") || host.starts_with("[::]:")) {
    return fail(Errc::invalid_argument,
                "'{}' is not one host; write each node's own name or address", text);
  }
  if (const std::string usual = fmt::format(":{}", nodemgr::kPeerPort); host.ends_with(usual)) {
    host.resize(host.size() - usual.size());
  }
  return host;
}

Result<Config> parse_config(std::string_view text, const std::string& file) {
  if (text.size() > kLargestConfig) {
    return fail(Errc::limit_reached, "{} is larger than the limit of {}", file,
                size_text(kLargestConfig));
  }
  return ConfigReader(file).read(text);
}

}  // namespace porpoise::networkmgr
