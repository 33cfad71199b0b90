// A daemon's log, on standard error.
#pragma once

#include <string>
#include <string_view>

namespace porpoise {

/// `name` stands on each line.
void start_log(const std::string& name);
void log_info(std::string_view text);
void log_warning(std::string_view text);

}  // namespace porpoise
