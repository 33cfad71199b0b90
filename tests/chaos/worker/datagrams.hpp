// Bursts of UDP datagrams, each way in turn. Each must come whole, once, and from its sender.
#pragma once

#include "tests/chaos/worker/connection.hpp"

namespace porpoise::chaos {

/// `connection` paces them, so that no buffer overflows.
void trade_datagrams(Connection& connection, bool is_guest);

}  // namespace porpoise::chaos
