// Addresses of hosts, and their forms for the kernel.
#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace porpoise::fabric::eth {

/// IPv4 addresses have their mapped form. All zeros is any address.
using IpAddress = std::array<std::uint8_t, 16>;
using MacAddress = std::array<std::uint8_t, 6>;

constexpr IpAddress kLoopback{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 127, 0, 0, 1};
constexpr MacAddress kBroadcast{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};

bool is_ipv4(const IpAddress& address) noexcept;
std::string text_of(const IpAddress& address);
std::string text_of(const MacAddress& address);

/// Nothing if it is of another family.
std::optional<IpAddress> ip_address_of(const sockaddr& address) noexcept;

class SocketAddress {
 public:
  /// For the kernel to fill in.
  SocketAddress() = default;
  /// For a socket of `family`. One of AF_INET6 reaches IPv4 too.
  SocketAddress(int family, const IpAddress& address, std::uint16_t port) noexcept;

  [[nodiscard]] sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const noexcept {
    return storage_.sin6_family == AF_INET ? sizeof(sockaddr_in) : sizeof storage_;
  }
  [[nodiscard]] std::uint16_t port() const noexcept { return ntohs(storage_.sin6_port); }
  [[nodiscard]] IpAddress ip() noexcept { return ip_address_of(*get()).value_or(IpAddress{}); }

 private:
  sockaddr_in6 storage_{};
};

}  // namespace porpoise::fabric::eth
