// The kinds of value that only cluster.toml has.
#pragma once

#include "netif/addressing.hpp"
#include "networkmgr/config/config.hpp"
#include "networkmgr/config/values.hpp"
#include "sisci/os/parse.hpp"
#include "supersockets/rules.hpp"

namespace porpoise::networkmgr {

constexpr std::size_t kLongestName = 100;
constexpr std::size_t kLongestHost = 260;

inline Result<std::string> as_name(const toml::node& node) { return as_line(node, kLongestName); }

inline Result<bool> as_switch(const toml::node& node) {
  if (!node.is_boolean()) {
    return fail(Errc::invalid_argument, "write true or false, without quotes");
  }
  return node.as_boolean()->get();
}

inline Result<std::uint64_t> as_size(const toml::node& node) {
  return node.is_integer() ? as_number<std::uint64_t>(0, INT64_MAX)(node)
                           : parse_size(TRY(as_text(node)));
}

inline Result<double> as_speed(const toml::node& node) {
  const double speed = node.value_or(0.0);
  if (speed >= 1 && speed <= 1000) {
    return speed;
  }
  return fail(Errc::invalid_argument, "write the speed in GT/s as a number, such as 8 or 2.5");
}

inline Result<NodeId> as_node_id(const toml::node& node) {
  return parse_node_id(node.is_integer() ? std::to_string(node.as_integer()->get())
                                         : TRY(as_line(node, 10)));
}

inline Result<std::string> endpoint_of(std::string_view text, std::uint16_t usual_port) {
  if (text.size() > kLongestHost || text.starts_with('-')) {
    return fail(Errc::invalid_argument,
                "'{}' is not a host; write a name or an address of at most 253 characters",
                printable(text, 40));
  }
  return parse_endpoint(printable(lower_case(text)), usual_port);
}

inline Result<std::string> as_manager_address(const toml::node& node) {
  return endpoint_of(TRY(as_text(node)), kManagerPort);
}

inline Result<std::string> as_host(const toml::node& node) {
  return parse_host(TRY(as_text(node)));
}

inline Result<std::string> as_page(const toml::node& node) {
  const std::string text = lower_case(TRY(as_text(node)));
  return text == "off" ? "" : text == "any" ? "127.0.0.1:0" : endpoint_of(text, kPagePort);
}

inline Result<std::string> as_program(const toml::node& node) {
  std::string path = TRY(as_line(node, 4000));
  if (!path.empty() && !path.starts_with('/')) {
    return fail(Errc::invalid_argument,
                "this is run without a shell; write a program's whole path, and no arguments");
  }
  return path;
}

inline Result<std::string> as_rules(const toml::node& node) {
  std::string rules = TRY(as_text(node));
  TRY(sockets::Rules::parse(rules));
  return rules;
}

inline Result<> check_off_network(const std::string& host, const sockets::Subnet& network) {
  const std::string endpoint = parse_endpoint(host, kManagerPort).value_or("");
  const auto address = sockets::Subnet::parse(host_of(endpoint));
  if (address && network.contains(address->address)) {
    return fail(Errc::invalid_argument,
                "the host {} is in it, but the managers need Ethernet; choose another network",
                host);
  }
  return {};
}

inline Result<std::string> as_network(const toml::node& node, unsigned width,
                                      const Config& config) {
  const sockets::Subnet network = TRY(netif::parse_network(TRY(as_text(node))));
  if (network.width() != width) {
    return fail(Errc::invalid_argument, "write IPv4 in `network`, and IPv6 in `network6`");
  }
  TRY(check_off_network(config.manager.address, network));
  for (unsigned index = 0; const NodeConfig& each : config.nodes) {
    TRY(check_off_network(each.host, network));
    const NodeId likely = nth_node_id(index++);
    TRY(netif::Addressing{{network}}.addresses_of(each.id.value_or(likely)));
  }
  return network.text();
}

inline Result<std::string> as_card(const toml::node& node) {
  std::string address = lower_case(TRY(as_text(node)));
  if (address.size() > 20 || address.find('.') == std::string::npos ||
      address.find_first_not_of("0123456789abcdef:.") != std::string::npos) {
    return fail(Errc::invalid_argument,
                "write PCI addresses as `porpoise adapters` shows them, such as \"0000:3b:00.0\"");
  }
  return address;
}

/// For each fabric, an address or a list of them.
inline Result<std::vector<std::vector<std::string>>> as_cards(const toml::node& node,
                                                              std::size_t fabrics) {
  if (!node.is_array() || node.as_array()->size() != fabrics) {
    return fail(Errc::invalid_argument,
                "write a list with one entry for each of the {} fabrics, such as [\"3b:00.0\"]",
                fabrics);
  }
  std::vector<std::vector<std::string>> cards;
  for (const toml::node& entry : *node.as_array()) {
    const toml::array* const list = entry.as_array();
    const std::size_t count = list != nullptr ? list->size() : 0;
    if (count > local::kMaxAdapters) {
      return fail(Errc::invalid_argument, "a host has at most {} cards; name fewer",
                  local::kMaxAdapters);
    }
    cards.emplace_back();
    for (std::size_t index = 0; index < std::max<std::size_t>(count, 1); ++index) {
      cards.back().push_back(TRY(as_card(count != 0 ? (*list)[index] : entry)));
    }
  }
  return cards;
}

inline Result<std::string> as_interface(const toml::node& node) {
  std::string name = TRY(as_text(node));
  TRY(check_interface(name));
  return name;
}

inline Result<std::vector<std::string>> as_interfaces(const toml::node& node, std::size_t fabrics) {
  if (!node.is_array() || node.as_array()->size() != fabrics) {
    return fail(Errc::invalid_argument,
                "write a list with one entry for each of the {} eth fabrics, such as [\"eno2\"]",
                fabrics);
  }
  std::vector<std::string> names;
  for (const toml::node& entry : *node.as_array()) {
    names.push_back(TRY(as_interface(entry)));
  }
  return names;
}

inline Result<std::uint16_t> as_ethertype(const toml::node& node) {
  constexpr std::array<std::int64_t, 5> kTaken{0x0800, 0x0806, 0x8100, 0x86DD, 0x88A8};
  const std::int64_t type = node.value_exact<std::int64_t>().value_or(0);
  if (type < 0x0600 || type > UINT16_MAX || std::ranges::count(kTaken, type) != 0) {
    return fail(Errc::invalid_argument,
                "write a number from 0x0600 to 0xFFFF that is not IP's, ARP's or a VLAN's, such as "
                "0x88B6");
  }
  return static_cast<std::uint16_t>(type);
}

}  // namespace porpoise::networkmgr
