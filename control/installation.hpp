// Where this program's fellows are installed.
#pragma once

#include <filesystem>

namespace porpoise::control {

/// The folder that this program is in.
std::filesystem::path own_dir();

/// For a program that is in bin/.
std::filesystem::path lib_dir();

}  // namespace porpoise::control
