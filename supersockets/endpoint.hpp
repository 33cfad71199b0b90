// The addresses of a connection. An IPv4 address is kept as IPv6 maps it.
#pragma once

#include <netinet/in.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

namespace porpoise::sockets {

struct Address {
  std::array<std::uint8_t, 16> bytes{};

  static Address of(in_addr address) noexcept;
  static Address of(const in6_addr& address) noexcept;

  [[nodiscard]] bool is_ipv4() const noexcept;
  [[nodiscard]] bool is_loopback() const noexcept;
  [[nodiscard]] std::string text() const;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison that the compiler writes.
  friend auto operator<=>(const Address&, const Address&) = default;
  auto fields() {
    return std::apply([](auto&... each) { return std::tie(each...); }, bytes);
  }
};

struct Endpoint {
  Address address{};
  std::uint16_t port = 0;

  static std::optional<Endpoint> of(const sockaddr_storage& name) noexcept;
  /// In the family that the address really has. Returns the size too.
  [[nodiscard]] std::pair<sockaddr_storage, socklen_t> name() const noexcept;

  [[nodiscard]] bool is_ipv4() const noexcept { return address.is_ipv4(); }
  /// Such as "10.0.0.1:80" or "[::1]:80".
  [[nodiscard]] std::string text() const;

  // NOLINTNEXTLINE(modernize-use-nullptr): as above.
  friend auto operator<=>(const Endpoint&, const Endpoint&) = default;
  auto fields() { return std::tie(address, port); }
};

struct Route {
  Endpoint local{};
  Endpoint remote{};

  /// Empty unless the socket is connected over IP.
  static std::optional<Route> of(int socket) noexcept;

  [[nodiscard]] Route reversed() const noexcept { return {remote, local}; }
  /// Whether the peer can only be in the same network namespace.
  [[nodiscard]] bool stays_in_namespace() const noexcept {
    return remote.address.is_loopback() || remote.address == local.address;
  }

  // NOLINTNEXTLINE(modernize-use-nullptr): as above.
  friend auto operator<=>(const Route&, const Route&) = default;
  auto fields() { return std::tie(local, remote); }
};

}  // namespace porpoise::sockets
