// An address with a prefix length.
#pragma once

#include <porpoise/error.hpp>
#include <string_view>

#include "supersockets/endpoint.hpp"

namespace porpoise::sockets {

struct Subnet {
  static constexpr unsigned kAddressBits = 128;

  /// Such as "10.0.0.0/8", "[fd00::]/8" or one address. The error goes on from "it".
  static Result<Subnet> parse(std::string_view text);

  /// Of an address in its family.
  [[nodiscard]] unsigned width() const noexcept { return address.is_ipv4() ? 32 : kAddressBits; }
  /// The address without its host number.
  [[nodiscard]] Address first() const noexcept;
  [[nodiscard]] bool contains(const Address& other) const noexcept {
    return Subnet{other, bits}.first() == first();
  }
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Subnet&, const Subnet&) = default;

  Address address{};
  unsigned bits = 0;  ///< Of the address as IPv6 maps it.
};

}  // namespace porpoise::sockets
