// What another node's dis_ipd sends, and the networks that an admin writes.
#include "netif/addressing.hpp"
#include "netif/frame.hpp"
#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

void read_ip_network(std::string_view text) {
  if (const auto network = netif::parse_network(text)) {
    insist(must(netif::parse_network(network->text())) == *network, "a network reads back");
    const netif::Addressing addressing{{*network}};
    const sockets::Address own = must(addressing.addresses_of(NodeId{4})).at(0).address;
    insist(addressing.contains(own) && addressing.node_at(own) == NodeId{4},
           "a node is found at its address");
  }
}

void read_ip_frame(Input input) {
  read_ip_network(input.rest());
  const ConstBytes frame = std::as_bytes(std::span(input.rest()));
  const ConstBytes start = frame.first(std::min(frame.size(), netif::kFrameHeadBytes));
  const std::vector head(start.begin(), start.end());
  if (netif::check_frame(head, frame.size())) {
    insist(frame.size() >= sizeof(netif::FrameHeader) + 20 &&
               netif::version_of(head) == netif::kFrameVersion,
           "a frame that passes has our version and an IP header");
  }
}

Seeds ip_frames() {
  const std::string header = raw(netif::FrameHeader{netif::kFrameVersion, {}});
  return {header + raw('\x45', '\0', '\0', '\x14') + std::string(16, '\1'),
          header + raw('\x60') + std::string(39, '\0'), "10.77.0.0/16", "fd77::/64"};
}

}  // namespace

Target ip_frame() { return {"ip_frame", read_ip_frame, ip_frames}; }

}  // namespace porpoise::fuzz
