#include "supersockets/subnet.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sockets {

Result<Subnet> Subnet::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  std::string host(text.substr(0, slash));
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  in_addr four{};
  in6_addr six{};
  const bool is_ipv4 = ::inet_pton(AF_INET, host.c_str(), &four) == 1;
  if (host.find('\0') != std::string::npos ||
      (!is_ipv4 && ::inet_pton(AF_INET6, host.c_str(), &six) != 1)) {
    return fail(Errc::invalid_argument, "it needs a numeric address, or *; a port is written :80");
  }
  const unsigned width = is_ipv4 ? 32 : kAddressBits;
  const auto bits = slash != text.npos ? number_in<unsigned>(text.substr(slash + 1)) : width;
  if (!bits || *bits > width) {
    return fail(Errc::invalid_argument, "its prefix must be from 0 to {} bits", width);
  }
  return Subnet{is_ipv4 ? Address::of(four) : Address::of(six), *bits + kAddressBits - width};
}

Address Subnet::first() const noexcept {
  Address kept = address;
  for (unsigned start = 0; std::uint8_t & byte : kept.bytes) {
    byte &= static_cast<std::uint8_t>(0xFF00 >> std::min(bits - std::min(bits, start), 8U));
    start += 8;
  }
  return kept;
}

std::string Subnet::text() const {
  return fmt::format("{}/{}", address.text(), bits + width() - kAddressBits);
}

}  // namespace porpoise::sockets
