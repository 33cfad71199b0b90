#include "tests/fuzz/target.hpp"

#include <array>
#include <cstdio>
#include <tuple>

namespace porpoise::fuzz {

std::string in_steps(const Seeds& steps) {
  std::string bytes;
  for (const std::string& step : steps) {
    (bytes += step) += Input::kSeparator;
  }
  return bytes;
}

void insist(bool holds, const char* claim) {
  if (!holds) {
    std::ignore = std::fprintf(stderr, "It is not true that %s.\n", claim);
    std::abort();
  }
}

std::span<const Target> targets() {
  static const std::array kAll{
      local_protocol(),   node_manager(),   socket_broker(),  channel_ring(),
      socket_ring(),      datagram_ring(),  ip_frame(),       eth_frames(),
      driver_handshake(), configuration(),  typed_values(),   saved_state(),
      installer(),        accel_manifest(), accel_messages(), provider_records()};
  return kAll;
}

}  // namespace porpoise::fuzz
