// One end of a connection on the eth fabric.
#pragma once

#include "sisci/fabric/eth/endpoint.hpp"
#include "sisci/fabric/eth/presence.hpp"

namespace porpoise::fabric::eth {

constexpr Traits kEthTraits{.ordered = true};

/// What all connections of one session on one adapter use.
struct Commons {
  std::shared_ptr<const Tables> tables;
  std::shared_ptr<const Presence> presence;
  std::shared_ptr<Endpoint> endpoint;
  os::Residency residency{};
};

Result<std::shared_ptr<Connection>> open_connection(const local::ConnectionEnd& end,
                                                    const Commons& commons);

}  // namespace porpoise::fabric::eth
