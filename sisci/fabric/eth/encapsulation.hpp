// The two ways in which a frame travels.
#pragma once

#include <cstdint>

namespace porpoise::fabric::eth {

enum class Encapsulation : std::uint8_t { raw, udp };

}  // namespace porpoise::fabric::eth
