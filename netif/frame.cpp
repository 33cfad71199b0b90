#include "netif/frame.hpp"

#include <netinet/ip.h>
#include <netinet/ip6.h>

#include <cstring>

namespace porpoise::netif {
namespace {

using sockets::Address;

template <class Header>
std::optional<Header> header_in(ConstBytes bytes) {
  Header header{};
  if (bytes.size() < sizeof header) {
    return std::nullopt;
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

std::optional<PacketEnds> check_ipv4(ConstBytes head, std::size_t size) {
  const auto header = header_in<ip>(head);
  if (!header || header->ip_hl < 5 || header->ip_hl * 4U > size || ntohs(header->ip_len) != size) {
    return std::nullopt;
  }
  return PacketEnds{Address::of(header->ip_src), Address::of(header->ip_dst)};
}

std::optional<PacketEnds> check_ipv6(ConstBytes head, std::size_t size) {
  const auto header = header_in<ip6_hdr>(head);
  if (!header || sizeof(ip6_hdr) + ntohs(header->ip6_plen) != size) {
    return std::nullopt;
  }
  const PacketEnds ends{Address::of(header->ip6_src), Address::of(header->ip6_dst)};
  return ends.source.is_ipv4() || ends.destination.is_ipv4() ? std::nullopt : std::optional(ends);
}

bool offloads_fit(const Offloads& offloads, std::size_t size, std::uint8_t its_segmentation) {
  const bool needs_checksum = (offloads.flags & Offloads::kNeedsChecksum) != 0;
  const std::size_t checksum_end =
      std::size_t{offloads.checksum_start} + offloads.checksum_offset + sizeof(std::uint16_t);
  const bool is_segmented = (offloads.segmentation & ~Offloads::kHasEcn) == its_segmentation;
  return (offloads.flags & ~(Offloads::kNeedsChecksum | Offloads::kChecksumIsValid)) == 0 &&
         (!needs_checksum || checksum_end <= size) && offloads.header_bytes <= size &&
         (offloads.segmentation == 0 || (is_segmented && offloads.segment_bytes != 0));
}

}  // namespace

std::optional<PacketEnds> check_frame(ConstBytes head, std::size_t size) noexcept {
  const auto header = header_in<FrameHeader>(head);
  if (!header || header->version != kFrameVersion || head.size() == sizeof(FrameHeader) ||
      size < head.size() || size > kLargestFrame) {
    return std::nullopt;
  }
  const ConstBytes packet = head.subspan(sizeof(FrameHeader));
  size -= sizeof(FrameHeader);
  const auto ip_version = std::to_integer<unsigned>(packet.front() >> 4);
  if (ip_version == 4 && offloads_fit(header->offloads, size, Offloads::kSegmentsTcpOnIpv4)) {
    return check_ipv4(packet, size);
  }
  if (ip_version == 6 && offloads_fit(header->offloads, size, Offloads::kSegmentsTcpOnIpv6)) {
    return check_ipv6(packet, size);
  }
  return std::nullopt;
}

std::optional<std::uint16_t> version_of(ConstBytes head) noexcept {
  return header_in<std::uint16_t>(head);
}

}  // namespace porpoise::netif
