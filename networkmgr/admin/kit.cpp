#include "networkmgr/admin/kit.hpp"

#include "control/files.hpp"
#include "control/json.hpp"
#include "control/network_format.hpp"
#include "networkmgr/admin/client.hpp"
#include "networkmgr/config/writer.hpp"
#include "networkmgr/store/backup.hpp"
#include "networkmgr/store/registry.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"
#include "sisci/os/release.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

Result<> add_ethernets(const NewCluster& cluster, Config& config) {
  const std::size_t first = config.fabric == nodemgr::FabricKind::eth ? 0 : config.fabrics.size();
  config.fabrics.resize(config.fabrics.size() + (cluster.eth_fallback ? 1 : 0));
  const std::span ethernets = std::span(config.fabrics).subspan(first);
  if (config.fabrics.size() > local::kMaxAdapters || ethernets.size() > nodemgr::kMostEthernets) {
    return fail(Errc::limit_reached, "a cluster has at most {} fabrics, and {} of them on eth",
                local::kMaxAdapters, nodemgr::kMostEthernets);
  }
  if (cluster.interfaces.size() > ethernets.size()) {
    return fail(Errc::invalid_argument,
                "--interfaces names {}, but there are {} eth fabrics; give --fabric eth or "
                "--eth-fallback",
                cluster.interfaces.size(), ethernets.size());
  }
  for (std::size_t index = 0; index < ethernets.size(); ++index) {
    nodemgr::Ethernet& eth = ethernets[index].eth.emplace();
    eth.encapsulation =
        nodemgr::named<nodemgr::Encapsulation>(nodemgr::kEncapsulationNames, cluster.encapsulation);
    if (index < cluster.interfaces.size()) {
      TRY(check_interface(cluster.interfaces[index]));
      eth.interface = cluster.interfaces[index];
    }
  }
  return {};
}

Result<Config> config_for(const NewCluster& cluster) {
  if (cluster.hosts.size() > local::kMaxNodes) {
    return fail(Errc::limit_reached, "a cluster has at most {} nodes", local::kMaxNodes);
  }
  if (printable(cluster.name, 100) != cluster.name) {
    return fail(Errc::invalid_argument, "a cluster's name is one line of at most 100 bytes");
  }
  Config config;
  config.name = cluster.name;
  config.fabric = nodemgr::named<nodemgr::FabricKind>(nodemgr::kFabricNames, cluster.fabric);
  config.user_quota = cluster.user_quota;
  if (!cluster.manager.empty()) {
    config.manager.address =
        TRY(parse_endpoint(printable(lower_case(cluster.manager)), kManagerPort));
  }
  const Topology topology = cluster.topology == "chain"  ? Topology::chain
                            : cluster.topology == "ring" ? Topology::ring
                                                         : Topology::mesh;
  config.fabrics.resize(cluster.fabrics, {.topology = topology});
  TRY(add_ethernets(cluster, config));
  std::set<std::string> seen;
  for (const std::string& given : cluster.hosts) {
    const std::string host = TRY(parse_host(given));
    if (!seen.insert(host).second) {
      return fail(Errc::invalid_argument, "the host {} is named twice", host);
    }
    config.nodes.push_back({host, nth_node_id(static_cast<unsigned>(config.nodes.size()))});
  }
  return config;
}

/// The one in force if that is at hand, since the file may be in the middle of an edit.
Result<Config> config_in(const std::filesystem::path& dir) {
  if (proto::ManagerState state; control::load_versioned(dir / kStateFile, kStateVersion, state)) {
    return parse_config(state.configuration(), dir / kStateFile);
  }
  return parse_config(TRY(control::read_file(dir / kConfigFile, kLargestConfig)),
                      dir / kConfigFile);
}

class Kit final : public AdminKit {
 public:
  [[nodiscard]] Result<std::unique_ptr<AdminClient>> connect_locally(
      const Path& peers_dir) const override {
    return open_local_client(peers_dir);
  }

  [[nodiscard]] Result<std::unique_ptr<AdminClient>> connect(const Path& dir) const override {
    return open_tls_client(TRY(config_in(dir)).manager.address, {dir, control::kAdminRole});
  }

  [[nodiscard]] Result<Json> create(const Path& dir, const NewCluster& cluster) const override {
    return control::to_json(TRY(Registry::create(dir, first_config(TRY(config_for(cluster))))));
  }

  [[nodiscard]] Result<Json> check(const std::string& text, const Path& file) const override {
    const Config config = TRY(parse_config(text, file));
    return Json{{"nodes", config.nodes.size()}, {"fabrics", config.fabrics.size()}};
  }

  [[nodiscard]] Result<Json> back_up(const Path& dir, const Path& file) const override {
    return control::to_json(TRY(networkmgr::back_up(dir, file)));
  }

  [[nodiscard]] Result<Json> restore(const Path& file, const Path& dir, bool force) const override {
    return control::to_json(TRY(networkmgr::restore(file, dir, force)));
  }

  [[nodiscard]] Result<> check_node_files(const Path& dir) const override {
    proto::Assignment seed;
    TRY(control::load_versioned(dir / control::kSeedFile, control::kNetworkVersion, seed));
    return seed.manager().empty()
               ? Result<>()
               : control::check({dir, control::role_of(static_cast<NodeId>(seed.node()))});
  }
};

}  // namespace
}  // namespace porpoise::networkmgr

const porpoise::networkmgr::AdminKit* porpoise_admin_kit(const char* release) {
  static const porpoise::networkmgr::Kit kKit;
  return std::string_view(release) == porpoise::this_release() ? &kKit : nullptr;
}
