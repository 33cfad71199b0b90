// The cluster's configuration, as cluster.toml gives it.
#pragma once

#include <algorithm>

#include "nodemgr/base/settings.hpp"

namespace porpoise::networkmgr {

constexpr const char* kConfigFile = "cluster.toml";
constexpr std::uint32_t kConfigVersion = 1;
constexpr std::size_t kLargestConfig = std::size_t{1} << 20;
constexpr std::uint16_t kManagerPort = 3443;
constexpr std::uint16_t kPagePort = 3445;

enum class Topology : std::uint8_t { mesh, chain, ring, cables };

std::string_view name(Topology topology);

struct FabricConfig {
  Topology topology = Topology::mesh;
  std::vector<std::pair<std::string, std::string>> cables{};  ///< By host.
  /// What its links should train at. Zero for all that each card can do.
  unsigned lanes = 0;
  double speed = 0;
  std::optional<nodemgr::Ethernet> eth{};  ///< If it is on eth. Such fabrics come last.
};

struct NodeConfig {
  std::string host{};  ///< In lower case, with a port only if that is not the usual one.
  std::optional<NodeId> id{};
  std::string label{};
  std::vector<std::vector<std::string>> cards{};  ///< By fabric, without those on eth.
  std::vector<std::string> interfaces{};          ///< For those, in place of the fabric's.

  // For edits, which keep the rest of the file as it is. Lines count from 1.
  std::size_t first_line = 0;
  std::size_t last_line = 0;
  std::vector<std::size_t> lines_naming_it{};  ///< Its own `host` first.
};

struct ManagerConfig {
  std::string address{};  ///< Empty for a cluster on one host, without TLS.
  std::string listen{};
  std::string page = "127.0.0.1:3445";  ///< Empty for none. Port 0 is any free one.
  std::string on_change{};
};

struct Config {
  std::string name = "porpoise";
  nodemgr::FabricKind fabric = nodemgr::FabricKind::ntb;
  std::chrono::milliseconds heartbeat{50};
  unsigned flap_limit = 5;
  std::chrono::seconds flap_window{60};
  ManagerConfig manager{};
  std::optional<std::uint64_t> memory_limit{};
  std::optional<std::uint64_t> user_quota{};
  local::SetSockets sockets{};
  local::IpSettings ip{};
  std::vector<FabricConfig> fabrics{};
  std::vector<NodeConfig> nodes{};

  [[nodiscard]] bool is_local() const { return manager.address.empty(); }
  [[nodiscard]] nodemgr::FabricKind kind_of(std::size_t index) const {
    return fabrics.at(index).eth ? nodemgr::FabricKind::eth : fabric;
  }
  [[nodiscard]] std::size_t ethernets() const {
    return static_cast<std::size_t>(std::count_if(
        fabrics.begin(), fabrics.end(), [](const auto& each) { return each.eth.has_value(); }));
  }
};

/// The error has a line for each mistake: "FILE:LINE: problem; cure".
Result<Config> parse_config(std::string_view text, const std::string& file);

Result<> check_interface(const std::string& name);

/// A host as NodeConfig has it.
Result<std::string> parse_host(std::string_view text);

}  // namespace porpoise::networkmgr
