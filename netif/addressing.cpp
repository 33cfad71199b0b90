#include "netif/addressing.hpp"

#include <algorithm>

#include "sisci/os/failure.hpp"

namespace porpoise::netif {
namespace {

using sockets::Address;
using sockets::Subnet;

constexpr unsigned kNodeIdBits = 16;

unsigned host_bits(const Subnet& network) { return Subnet::kAddressBits - network.bits; }

Address with_host_number(const Subnet& network, unsigned host) {
  Address address = network.address;
  address.bytes[14] |= static_cast<std::uint8_t>(host >> 8);
  address.bytes[15] |= static_cast<std::uint8_t>(host);
  return address;
}

bool is_for_unicast(const Address& address) {
  const auto& bytes = address.bytes;
  return address.is_ipv4() ? bytes[12] != 0 && bytes[12] != 127 && bytes[12] < 224
                           : bytes[0] != 0 && bytes[0] < 0xFE;
}

}  // namespace

Result<Subnet> parse_network(std::string_view text) {
  const auto network = Subnet::parse(text);
  if (!network || host_bits(*network) < 3 || network->width() - host_bits(*network) < 8 ||
      !is_for_unicast(network->address)) {
    return fail(Errc::invalid_argument,
                "write a unicast network with room for the nodes, such as \"10.77.0.0/16\" or "
                "\"fd77::/64\"");
  }
  if (network->first() != network->address) {
    return fail(Errc::invalid_argument, "that is one address in a network; write \"{}\"",
                Subnet{network->first(), network->bits}.text());
  }
  return *network;
}

Result<Addressing> Addressing::of(const local::IpSettings& settings) {
  Addressing made{.mtu = settings.mtu.value_or(kLargestMtu)};
  if (made.mtu < kSmallestMtu || made.mtu > kLargestMtu) {
    return fail(Errc::invalid_argument, "the MTU must be from {} to {}", kSmallestMtu, kLargestMtu);
  }
  for (const std::string& text : settings.networks) {
    const Subnet network = TRY(parse_network(text));
    if (std::ranges::count(made.networks, network.width(), &Subnet::width) != 0) {
      return fail(Errc::invalid_argument, "give at most one IPv4 network and one IPv6 network");
    }
    made.networks.push_back(network);
  }
  return made;
}

Result<std::vector<Subnet>> Addressing::addresses_of(NodeId node) const {
  std::vector<Subnet> addresses;
  for (const Subnet& network : networks) {
    if (host_bits(network) < kNodeIdBits && number(node) >> host_bits(network) != 0) {
      return fail(Errc::invalid_argument,
                  "{} has no host number {} for node {}; choose a larger network", network.text(),
                  number(node), number(node));
    }
    addresses.push_back({with_host_number(network, number(node)), network.bits});
  }
  return addresses;
}

bool Addressing::contains(const Address& address) const noexcept {
  return std::ranges::any_of(networks, [&](const Subnet& each) { return each.contains(address); });
}

std::optional<NodeId> Addressing::node_at(const Address& address) const noexcept {
  for (const Subnet& network : networks) {
    const unsigned mask = (1U << std::min(host_bits(network), kNodeIdBits)) - 1;
    const unsigned host = (unsigned{address.bytes[14]} << 8 | address.bytes[15]) & mask;
    if (with_host_number(network, host) == address) {
      return static_cast<NodeId>(host);
    }
  }
  return std::nullopt;
}

}  // namespace porpoise::netif
