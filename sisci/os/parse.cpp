#include "sisci/os/parse.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise {
namespace {

constexpr unsigned kNodeIdStep = 4;
constexpr unsigned kBroadcastNodeId = 252;

std::optional<int> unit_exponent(std::string_view text) {
  const std::string unit = lower_case(trimmed(text));
  if (unit.empty() || unit == "b") {
    return 0;
  }
  const std::size_t index = std::string_view("kmgtpe").find(unit.front());
  const std::string rest = unit.substr(1);
  if (index == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib")) {
    return std::nullopt;
  }
  return 10 * static_cast<int>(index + 1);
}

bool is_host_name(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  });
}

/// With or without a zone, as in fe80::1%eth0.
bool is_ipv6_address(std::string_view text) {
  const std::size_t sign = text.find('%');
  const std::string digits(text.substr(0, sign));
  in6_addr address{};
  return digits.find('\0') == std::string::npos &&
         ::inet_pton(AF_INET6, digits.c_str(), &address) == 1 &&
         (sign == std::string_view::npos || is_host_name(text.substr(sign + 1)));
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  text = trimmed(text);
  double count = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), count, std::chars_format::fixed);
  const auto exponent = unit_exponent({parsed.ptr, text.end()});
  if (parsed.ec != std::errc{} || !exponent || !(count >= 0)) {
    return fail(Errc::invalid_argument, "\"{}\" is not a size; write one like 4096, 64K or 1.5GiB",
                text);
  }
  const double bytes = std::ldexp(count, *exponent);
  if (bytes >= std::ldexp(1.0, 63)) {
    return fail(Errc::invalid_argument, "the size \"{}\" is too large; stay below 8 EiB", text);
  }
  if (*exponent == 0 && bytes != std::floor(bytes)) {
    return fail(Errc::invalid_argument, "\"{}\" is not a whole number of bytes; add a unit", text);
  }
  return static_cast<std::uint64_t>(bytes);
}

Result<NodeId> parse_node_id(std::string_view text) {
  text = trimmed(text);
  const std::uint16_t id = number_in<std::uint16_t>(text).value_or(0);
  if (id == 0 || id % kNodeIdStep != 0 || id == kBroadcastNodeId) {
    return fail(Errc::invalid_argument,
                "\"{}\" is not a node id; use 4, 8, 12 and so on up to 65532, except 252", text);
  }
  return NodeId{id};
}

Result<std::string> parse_endpoint(std::string_view text, std::uint16_t usual_port) {
  const bool bare_ipv6 = !text.starts_with('[') && std::count(text.begin(), text.end(), ':') > 1;
  const std::size_t colon =
      bare_ipv6 || text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  const std::string_view host = text.substr(0, colon);
  std::uint16_t port = usual_port;
  bool good = host.starts_with('[') && host.ends_with(']')
                  ? is_ipv6_address(host.substr(1, host.size() - 2))
                  : is_host_name(host) || (bare_ipv6 && is_ipv6_address(host));
  if (colon != std::string_view::npos) {
    port = number_in<std::uint16_t>(text.substr(colon + 1)).value_or(0);
    good = good && port != 0;
  }
  if (!good) {
    return fail(Errc::invalid_argument,
                "'{}' is not an address; write HOST or HOST:PORT, such as 10.0.0.8:{}", text,
                usual_port);
  }
  return bare_ipv6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::string host_of(std::string_view endpoint) {
  const std::string_view host = endpoint.substr(0, endpoint.rfind(':'));
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  return std::string(has_brackets ? host.substr(1, host.size() - 2) : host);
}

std::uint16_t port_of(std::string_view endpoint) {
  return number_in<std::uint16_t>(endpoint.substr(endpoint.rfind(':') + 1)).value_or(0);
}

NodeId nth_node_id(unsigned index) {
  const unsigned id = (index + 1) * kNodeIdStep;
  return static_cast<NodeId>(id < kBroadcastNodeId ? id : id + kNodeIdStep);
}

std::string nodes_text(std::span<const NodeId> nodes) {
  constexpr std::size_t kMostShown = 16;
  std::string text;
  for (const NodeId node : nodes.first(std::min(nodes.size(), kMostShown))) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", number(node));
  }
  if (nodes.size() > kMostShown) {
    text += fmt::format(" and {} more", nodes.size() - kMostShown);
  }
  return text;
}

}  // namespace porpoise
