// Getting SuperSockets' library into a program.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <porpoise/error.hpp>

namespace porpoise::cli {

using Variables = std::map<std::string, std::string>;

std::filesystem::path preload_library();

/// What to set in the program's environment. `present` gives the value that a variable has there.
Result<Variables> preload_variables(const std::function<std::string(const char*)>& present);

}  // namespace porpoise::cli
