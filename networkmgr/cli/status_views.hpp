// A cluster's status, as text for people.
#pragma once

#include "networkmgr/cli/output.hpp"

namespace porpoise::cli {

std::string status_text(const Json& status);

/// These need the network manager's status.
std::string topology_text(const Json& status);
std::string counters_text(const Json& status);

}  // namespace porpoise::cli
