// One IP packet on a channel: our version, the kernel's offload header, and the packet.
#pragma once

#include <porpoise/types.hpp>

#include "supersockets/endpoint.hpp"

namespace porpoise::netif {

constexpr std::uint16_t kFrameVersion = 1;

/// The kernel's virtio_net_hdr, whose header file is not valid C++.
struct Offloads {
  static constexpr std::uint8_t kNeedsChecksum = 1;
  static constexpr std::uint8_t kChecksumIsValid = 2;
  static constexpr std::uint8_t kSegmentsTcpOnIpv4 = 1;
  static constexpr std::uint8_t kSegmentsTcpOnIpv6 = 4;
  static constexpr std::uint8_t kHasEcn = 0x80;

  std::uint8_t flags;
  std::uint8_t segmentation;
  std::uint16_t header_bytes;
  std::uint16_t segment_bytes;
  std::uint16_t checksum_start;
  std::uint16_t checksum_offset;
};

struct FrameHeader {
  std::uint16_t version;
  Offloads offloads;
};
static_assert(sizeof(FrameHeader) == 12 && offsetof(FrameHeader, offloads) == 2);

constexpr std::size_t kLargestPacket = 65535 + 40;
constexpr std::size_t kLargestFrame = sizeof(FrameHeader) + kLargestPacket;

/// All of a frame that is checked: up to the end of an IPv6 header.
constexpr std::size_t kFrameHeadBytes = sizeof(FrameHeader) + 40;

struct PacketEnds {
  sockets::Address source;
  sockets::Address destination;
};

/// `head` is a private copy of the start of a frame of `size` bytes. Empty if it is malformed.
std::optional<PacketEnds> check_frame(ConstBytes head, std::size_t size) noexcept;

/// Empty if the frame is too short to have one.
std::optional<std::uint16_t> version_of(ConstBytes head) noexcept;

}  // namespace porpoise::netif
