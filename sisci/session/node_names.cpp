#include "sisci/session/node_names.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "sisci/local/other_hosts.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::detail {
namespace {

using Addresses = std::set<std::string>;

void add_address(Addresses& addresses, const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  if (address != nullptr && ::getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(),
                                          nullptr, 0, NI_NUMERICHOST) == 0) {
    addresses.insert(text.data());
  }
}

Addresses addresses_of(const std::string& host) {
  Addresses addresses;
  addrinfo* found = nullptr;
  if (host.find('\0') == std::string::npos &&
      ::getaddrinfo(host.c_str(), nullptr, nullptr, &found) == 0) {
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
      add_address(addresses, each->ai_addr);
    }
    ::freeaddrinfo(found);
  }
  return addresses;
}

Addresses own_addresses() {
  Addresses addresses;
  if (ifaddrs* found = nullptr; ::getifaddrs(&found) == 0) {
    for (const ifaddrs* each = found; each != nullptr; each = each->ifa_next) {
      add_address(addresses, each->ifa_addr);
    }
    ::freeifaddrs(found);
  }
  return addresses;
}

bool overlap(const Addresses& some, const Addresses& others) {
  return std::any_of(some.begin(), some.end(),
                     [&](const auto& address) { return others.contains(address); });
}

bool same_name(const std::string& one, const std::string& other) {
  return ::strcasecmp(one.c_str(), other.c_str()) == 0;
}

std::string own_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

/// Asks nobody.
std::optional<NodeId> node_called(const std::string& name, const local::Status& status,
                                  std::span<const local::OtherHost> hosts) {
  if (same_name(name, own_host_name()) || same_name(name, "localhost")) {
    return status.node;
  }
  for (const local::OtherHost& other : hosts) {
    if (same_name(name, host_of(other.address))) {
      return other.node;
    }
  }
  for (const NodeId node : status.nodes) {
    if (const std::string id = std::to_string(number(node));
        name == id || same_name(name, "node" + id)) {
      return node;
    }
  }
  return std::nullopt;
}

std::optional<NodeId> node_at(const Addresses& addresses, const local::Status& status,
                              std::span<const local::OtherHost> hosts) {
  if (addresses.empty()) {
    return std::nullopt;
  }
  for (const local::OtherHost& other : hosts) {
    if (overlap(addresses, addresses_of(host_of(other.address)))) {
      return other.node;
    }
  }
  return overlap(addresses, own_addresses()) ? std::optional(status.node) : std::nullopt;
}

}  // namespace

Result<NodeId> node_named(const std::string& name, const local::Status& status,
                          std::span<const local::OtherHost> hosts) {
  if (const auto node = node_called(name, status, hosts)) {
    return *node;
  }
  if (const auto node = node_at(addresses_of(name), status, hosts)) {
    return *node;
  }
  return fail(Errc::no_such_node, "no node runs on a host of that name; the nodes are {}",
              nodes_text(status.nodes));
}

}  // namespace porpoise::detail
