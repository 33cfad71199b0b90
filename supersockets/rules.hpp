// Which connections may be accelerated, such as "deny :22, allow 10.0.0.0/8, deny *".
#pragma once

#include <porpoise/error.hpp>
#include <string_view>
#include <vector>

#include "supersockets/subnet.hpp"

namespace porpoise::sockets {

class Rules {
 public:
  static Result<Rules> parse(std::string_view text);

  /// The first `allow` or `deny` that fits either end decides. With none, it is allowed.
  [[nodiscard]] bool allows(const Route& route) const;

  /// Whether `trust` rules say that both addresses mean the same all over the cluster.
  [[nodiscard]] bool trusts(const Route& route) const;

  [[nodiscard]] const std::string& text() const { return text_; }

  struct Pattern {
    Subnet network{};
    std::uint16_t first_port = 0;
    std::uint16_t last_port = UINT16_MAX;

    [[nodiscard]] bool fits(const Endpoint& endpoint) const;
  };

 private:
  enum class Verb : std::uint8_t { allow, deny, trust };

  Result<> add(std::string_view rule);

  std::vector<std::pair<Verb, Pattern>> rules_;
  std::string text_;
};

}  // namespace porpoise::sockets
