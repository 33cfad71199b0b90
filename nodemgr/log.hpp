// The node manager's log, on standard error.
#pragma once

#include <porpoise/types.hpp>
#include <string_view>

namespace porpoise::nodemgr {

void start_log(NodeId node);
void log_info(std::string_view text);
void log_warning(std::string_view text);

}  // namespace porpoise::nodemgr
