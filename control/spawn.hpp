// Starting another program.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <porpoise/error.hpp>
#include <vector>

namespace porpoise::control {

/// In a session of its own, away from our directory, signal settings and descriptors. Its output is
/// added to `log`, or if that is empty to our standard error. Without an `input` it reads nothing.
Result<pid_t> spawn_detached(std::vector<std::string> words, const std::filesystem::path& log,
                             int input = -1, std::vector<std::string> environment = {});

}  // namespace porpoise::control
