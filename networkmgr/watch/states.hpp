// The states of a cluster.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace porpoise::networkmgr {

/// From good to bad. A cluster is in that of its worst finding.
enum class State : std::uint8_t { up, reduced, degraded, unstable, failed };

constexpr std::array<std::string_view, 5> kStateNames{"UP", "REDUCED", "DEGRADED", "UNSTABLE",
                                                      "FAILED"};

}  // namespace porpoise::networkmgr
