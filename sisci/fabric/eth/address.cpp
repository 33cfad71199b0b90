#include "sisci/fabric/eth/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace porpoise::fabric::eth {
namespace {

constexpr std::size_t kMappedPrefix = 12;

}  // namespace

bool is_ipv4(const IpAddress& address) noexcept {
  return std::equal(address.begin(), address.begin() + kMappedPrefix, kLoopback.begin());
}

std::string text_of(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_ipv4(address) ? ::inet_ntop(AF_INET, &address[kMappedPrefix], text.data(), text.size())
                          : ::inet_ntop(AF_INET6, address.data(), text.data(), text.size());
}

std::string text_of(const MacAddress& address) {
  std::string text;
  for (const std::uint8_t byte : address) {
    text += fmt::format("{}{:02x}", text.empty() ? "" : ":", byte);
  }
  return text;
}

std::optional<IpAddress> ip_address_of(const sockaddr& address) noexcept {
  const auto* const bytes = reinterpret_cast<const std::byte*>(&address);
  IpAddress ip = kLoopback;
  if (address.sa_family == AF_INET) {
    std::memcpy(&ip[kMappedPrefix], bytes + offsetof(sockaddr_in, sin_addr), sizeof(in_addr));
  } else if (address.sa_family == AF_INET6) {
    std::memcpy(ip.data(), bytes + offsetof(sockaddr_in6, sin6_addr), ip.size());
  } else {
    return std::nullopt;
  }
  return ip;
}

SocketAddress::SocketAddress(int family, const IpAddress& address, std::uint16_t port) noexcept {
  // An IPv6 address keeps its family, so that a socket for IPv4 alone refuses it.
  if (family == AF_INET && (is_ipv4(address) || address == IpAddress{})) {
    sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr{}, .sin_zero{}};
    std::memcpy(&four.sin_addr, &address[kMappedPrefix], sizeof four.sin_addr);
    std::memcpy(&storage_, &four, sizeof four);
  } else {
    storage_.sin6_family = AF_INET6;
    storage_.sin6_port = htons(port);
    std::memcpy(&storage_.sin6_addr, address.data(), address.size());
  }
}

}  // namespace porpoise::fabric::eth
