#include "supersockets/endpoint.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace porpoise::sockets {
namespace {

constexpr std::array<std::uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

template <class Name>
Name name_as(const sockaddr_storage& storage) {
  Name name{};
  std::memcpy(&name, &storage, sizeof name);
  return name;
}

template <class Name>
std::pair<sockaddr_storage, socklen_t> stored(const Name& name) {
  sockaddr_storage storage{};
  std::memcpy(&storage, &name, sizeof name);
  return {storage, sizeof name};
}

std::optional<Endpoint> endpoint_by(int (*ask)(int, sockaddr*, socklen_t*), int socket) {
  sockaddr_storage name{};
  socklen_t size = sizeof name;
  return ask(socket, reinterpret_cast<sockaddr*>(&name), &size) == 0 ? Endpoint::of(name)
                                                                     : std::nullopt;
}

}  // namespace

Address Address::of(in_addr address) noexcept {
  Address mapped;
  std::ranges::copy(kMappedPrefix, mapped.bytes.begin());
  std::memcpy(&mapped.bytes[kMappedPrefix.size()], &address, sizeof address);
  return mapped;
}

Address Address::of(const in6_addr& address) noexcept {
  return {std::bit_cast<decltype(bytes)>(address)};
}

bool Address::is_ipv4() const noexcept {
  return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin());
}

bool Address::is_loopback() const noexcept {
  return is_ipv4() ? bytes[kMappedPrefix.size()] == IN_LOOPBACKNET : *this == of(in6addr_loopback);
}

std::optional<Endpoint> Endpoint::of(const sockaddr_storage& name) noexcept {
  if (name.ss_family == AF_INET) {
    const auto four = name_as<sockaddr_in>(name);
    return Endpoint{Address::of(four.sin_addr), ntohs(four.sin_port)};
  }
  if (name.ss_family == AF_INET6) {
    const auto six = name_as<sockaddr_in6>(name);
    return Endpoint{Address::of(six.sin6_addr), ntohs(six.sin6_port)};
  }
  return std::nullopt;
}

std::pair<sockaddr_storage, socklen_t> Endpoint::name() const noexcept {
  if (is_ipv4()) {
    sockaddr_in four{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {}, .sin_zero = {}};
    std::memcpy(&four.sin_addr, &address.bytes[kMappedPrefix.size()], sizeof four.sin_addr);
    return stored(four);
  }
  return stored(sockaddr_in6{.sin6_family = AF_INET6,
                             .sin6_port = htons(port),
                             .sin6_flowinfo = 0,
                             .sin6_addr = std::bit_cast<in6_addr>(address.bytes),
                             .sin6_scope_id = 0});
}

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> digits{};
  ::inet_ntop(is_ipv4() ? AF_INET : AF_INET6, &bytes[is_ipv4() ? kMappedPrefix.size() : 0],
              digits.data(), digits.size());
  return digits.data();
}

std::string Endpoint::text() const {
  const std::string host = address.text();
  return (is_ipv4() ? host : "[" + host + "]") + ":" + std::to_string(port);
}

std::optional<Route> Route::of(int socket) noexcept {
  const auto local = endpoint_by(::getsockname, socket);
  const auto remote = endpoint_by(::getpeername, socket);
  return local && remote ? std::optional(Route{*local, *remote}) : std::nullopt;
}

}  // namespace porpoise::sockets
