// The kinds of fabric, and the settings of one that is Ethernet.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sisci/fabric/eth/encapsulation.hpp"

namespace porpoise::nodemgr {

enum class FabricKind : std::uint8_t { shm, ntb, eth };

constexpr std::array<std::string_view, 3> kFabricNames{"shm", "ntb", "eth"};
constexpr std::array<std::string_view, 2> kEncapsulationNames{"raw", "udp"};

/// The enumerator that has `word` among its `names`, or else the first.
template <class Enum, std::size_t kCount>
constexpr Enum named(const std::array<std::string_view, kCount>& names, std::string_view word) {
  std::size_t index = kCount - 1;
  while (index != 0 && names[index] != word) {
    --index;
  }
  return static_cast<Enum>(index);
}

constexpr std::string_view name(FabricKind kind) {
  return kFabricNames.at(static_cast<std::size_t>(kind));
}

using fabric::eth::Encapsulation;

/// Each hands a session five descriptors, and one packet holds those of all.
constexpr std::size_t kMostEthernets = 4;
constexpr std::uint16_t kUsualEthertype = 0x88B5;
/// Adapter n usually has the port that is this much, plus n, above its node manager's.
constexpr std::uint16_t kEthernetPortOffset = 2;

struct Ethernet {
  std::string interface {};  ///< Empty for the one that leads to the other nodes' managers.
  /// `raw` still leaves UDP to programs and hosts that cannot exchange raw frames.
  Encapsulation encapsulation = Encapsulation::raw;
  std::uint16_t ethertype = kUsualEthertype;
  std::optional<std::uint16_t> port{};

  friend bool operator==(const Ethernet&, const Ethernet&) = default;
};

}  // namespace porpoise::nodemgr
