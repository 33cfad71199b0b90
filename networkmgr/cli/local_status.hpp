// The status as this host's node managers know it, for when the network manager cannot be asked.
#pragma once

#include <porpoise/error.hpp>

#include "networkmgr/cli/output.hpp"

namespace porpoise::cli {

/// Has the `state`, `findings` and `nodes` of a ClusterStatus, and `other_hosts`.
Json local_status();

/// What this host's nodes say of their way to the network manager.
Json management_findings();

/// `problem` is worded as errors are: "what; cure".
Json finding_from(std::string_view state, std::string_view cause, std::string_view problem);

/// Unless it is there already. The state follows the worst.
void add_finding(Json finding, Json& status);

}  // namespace porpoise::cli
