// What node managers and the network manager must agree on, beside proto/network.proto.
#pragma once

#include <cstdint>

namespace porpoise::control {

/// Of the protocol between node managers and the network manager, and of these two files.
constexpr std::uint32_t kNetworkVersion = 1;

/// The network manager writes this one for the admin to copy. It names no other node.
constexpr const char* kSeedFile = "node.json";
/// The node writes this one.
constexpr const char* kAssignmentFile = "assignment.json";

}  // namespace porpoise::control
