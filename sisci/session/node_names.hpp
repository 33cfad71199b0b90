// From the names that people give hosts to the nodes that run there.
#pragma once

#include "sisci/local/messages.hpp"

namespace porpoise::detail {

/// As Session::find_node(), in the cluster that `status` describes. It may ask the name service.
Result<NodeId> node_named(const std::string& name, const local::Status& status,
                          std::span<const local::OtherHost> hosts);

}  // namespace porpoise::detail
