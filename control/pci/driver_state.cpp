#include "control/pci/driver_state.hpp"

#include <algorithm>
#include <array>

#include "control/pci/sysfs.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::pci {
namespace {

std::vector<std::string> entries_or_none(const std::filesystem::path& folder) {
  return list_folder(folder).value_or(std::vector<std::string>{});
}

std::string read_link_state(const std::filesystem::path& file) {
  constexpr std::array kStates = {"up", "down", "disabled", "connecting", "refused"};
  const std::string state = read_line(file);
  return std::count(kStates.begin(), kStates.end(), state) > 0 ? state : "unknown";
}

std::map<std::string, std::uint64_t> read_counters(const std::filesystem::path& folder) {
  std::map<std::string, std::uint64_t> counters;
  for (const std::string& name : entries_or_none(folder)) {
    if (const auto count = read_number(folder / name)) {
      counters[name] = *count;
    }
  }
  return counters;
}

// The folder is named like "link0.1": the adapter, then the peer.
std::optional<PeerLink> read_peer_link(const std::filesystem::path& folder) {
  constexpr std::string_view kPrefix = "link";
  const std::string name = folder.filename();
  const std::size_t dot = name.find('.');
  if (!name.starts_with(kPrefix) || dot == std::string::npos) {
    return std::nullopt;
  }
  const auto adapter = number_in<std::uint64_t>(name.substr(kPrefix.size(), dot - kPrefix.size()));
  const auto peer = number_in<std::uint64_t>(name.substr(dot + 1));
  if (!adapter || !peer) {
    return std::nullopt;
  }
  const auto node = read_number(folder / "peer_node");
  return PeerLink{.adapter = *adapter,
                  .peer = *peer,
                  .state = read_link_state(folder / "state"),
                  .problem = read_line(folder / "problem"),
                  .peer_node = node == 0U ? std::nullopt : node,
                  .window_bytes = read_number(folder / "window_bytes"),
                  .dma_engine = read_line(folder / "dma_engine"),
                  .counters = read_counters(folder / "counters")};
}

}  // namespace

std::optional<Pool> read_pool(const std::filesystem::path& sysfs) {
  const std::filesystem::path folder = sysfs / "class/misc/porpoise";
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) {
    return std::nullopt;
  }
  return Pool{.bytes = read_number(folder / "pool_bytes"),
              .used_bytes = read_number(folder / "pool_used_bytes"),
              .source = read_line(folder / "pool_source"),
              .advice = read_line(folder / "pool_advice")};
}

std::vector<PeerLink> read_peer_links(const std::string& address,
                                      const std::filesystem::path& sysfs) {
  const std::filesystem::path folder = ntb_device_folder(sysfs, address) / "porpoise";
  std::vector<PeerLink> links;
  for (const std::string& name : entries_or_none(folder)) {
    if (auto link = read_peer_link(folder / name)) {
      links.push_back(std::move(*link));
    }
  }
  std::ranges::sort(links, {},
                    [](const PeerLink& link) { return std::pair(link.adapter, link.peer); });
  return links;
}

}  // namespace porpoise::pci
