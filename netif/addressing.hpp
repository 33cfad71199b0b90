// Which addresses the nodes have on dis0: in each network, the host number is the NodeId.
#pragma once

#include "sisci/local/messages.hpp"
#include "supersockets/subnet.hpp"

namespace porpoise::netif {

constexpr std::string_view kInterfaceName = "dis0";
constexpr std::uint32_t kSmallestMtu = 1280;
constexpr std::uint32_t kLargestMtu = 65520;

/// Such as "10.77.0.0/16" or "fd77::/64". It must have room for at least node 4.
Result<sockets::Subnet> parse_network(std::string_view text);

struct Addressing {
  /// With no network, if the settings have none.
  static Result<Addressing> of(const local::IpSettings& settings);

  /// One for each network, with its prefix length.
  [[nodiscard]] Result<std::vector<sockets::Subnet>> addresses_of(NodeId node) const;

  [[nodiscard]] bool contains(const sockets::Address& address) const noexcept;
  /// Whose address it would be. The cluster need not have such a node.
  [[nodiscard]] std::optional<NodeId> node_at(const sockets::Address& address) const noexcept;

  friend bool operator==(const Addressing&, const Addressing&) = default;

  std::vector<sockets::Subnet> networks{};
  std::uint32_t mtu = kLargestMtu;
};

}  // namespace porpoise::netif
