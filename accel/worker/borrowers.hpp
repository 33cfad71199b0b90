// Who has borrowed which device. It is kept in the runtime directory, so it outlasts the worker.
#pragma once

#include <filesystem>
#include <map>
#include <porpoise/error.hpp>

namespace porpoise::accel {

/// By device.
using Borrowers = std::map<unsigned, uid_t>;

/// None if there is no such file.
Borrowers load_borrowers(const std::filesystem::path& file);
Result<> save_borrowers(const std::filesystem::path& file, const Borrowers& borrowers);

}  // namespace porpoise::accel
