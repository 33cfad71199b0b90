// What porpoise_ntb shows in sysfs. A number that is missing or garbled is left out.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace porpoise::pci {

/// The memory that this host can export.
struct Pool {
  std::optional<std::uint64_t> bytes{};
  std::optional<std::uint64_t> used_bytes{};
  std::string source{};
  std::string advice{};  ///< Why it is smaller than wanted, and how to raise it. Usually empty.
};

/// The way from a card to one of its peers.
struct PeerLink {
  std::uint64_t adapter = 0;
  std::uint64_t peer = 0;
  /// "up", "down", "disabled", "connecting" or "refused"; "unknown" if the driver says none.
  std::string state{};
  std::string problem{};
  std::optional<std::uint64_t> peer_node{};  ///< None until the peer has told.
  std::optional<std::uint64_t> window_bytes{};
  std::string dma_engine{};  ///< The channel's name. Empty when the CPU copies.
  std::map<std::string, std::uint64_t> counters{};
};

/// None unless the driver is loaded.
std::optional<Pool> read_pool(const std::filesystem::path& sysfs = "/sys");

/// Those of the card at `address`, in order. None unless the driver holds it.
std::vector<PeerLink> read_peer_links(const std::string& address,
                                      const std::filesystem::path& sysfs = "/sys");

}  // namespace porpoise::pci
