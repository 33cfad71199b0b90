// The local protocol's messages about the IP interface.
#pragma once

#include <vector>

#include "sisci/local/basics.hpp"

namespace porpoise::local {

struct IpSettings {
  std::vector<std::string> networks{};  ///< None if there is to be no interface.
  std::optional<std::uint32_t> mtu{};
  auto fields() { return std::tie(networks, mtu); }
};

struct InterfaceCounts {
  std::uint64_t packets_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t packets_received = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t channels = 0;
  std::vector<NamedCount> drops{};
  auto fields() {
    return std::tie(packets_sent, bytes_sent, packets_received, bytes_received, channels, drops);
  }
};

struct InterfaceStatus {
  std::vector<std::string> addresses{};  ///< Each with its prefix length.
  std::uint32_t mtu = 0;
  bool has_carrier = false;
  InterfaceCounts counts{};
  auto fields() { return std::tie(addresses, mtu, has_carrier, counts); }
};

/// From dis_ipd, which then gets LinksChanged also when the settings change.
struct ReportInterface {
  using Reply = IpSettings;
  std::optional<InterfaceStatus> status{};
  auto fields() { return std::tie(status); }
};

struct InterfaceState {
  IpSettings settings{};
  std::optional<InterfaceStatus> status{};  ///< While the interface exists.
  auto fields() { return std::tie(settings, status); }
};

struct GetInterface : Empty {
  using Reply = InterfaceState;
};

}  // namespace porpoise::local
