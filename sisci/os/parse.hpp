// Values as people type them.
#pragma once

#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <string_view>

namespace porpoise {

/// "4096", "64K", "1MiB", "1.5 gb": every unit is a power of 1024.
Result<std::uint64_t> parse_size(std::string_view text);

Result<NodeId> parse_node_id(std::string_view text);

/// "HOST", "HOST:PORT", an IPv6 address, or one in brackets with a port. Returns "HOST:PORT".
Result<std::string> parse_endpoint(std::string_view text, std::uint16_t usual_port);

/// The parts of such a result. The host comes without brackets.
std::string host_of(std::string_view endpoint);
std::uint16_t port_of(std::string_view endpoint);

/// The id of a cluster's `index`th node: 4, 8, 12 and so on, passing over 252.
NodeId nth_node_id(unsigned index);

/// Such as "4, 8, 12", cut short for large clusters.
std::string nodes_text(std::span<const NodeId> nodes);

}  // namespace porpoise
