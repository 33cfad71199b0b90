// What kind of host this is.
#pragma once

#include "sia/setup/protocol/messages.hpp"

namespace porpoise::sia {

/// All but what concerns the installation.
Facts survey_host(const Words& names_to_look_up);

/// The same for two agents only if they are on one host.
std::string host_identity();

}  // namespace porpoise::sia
