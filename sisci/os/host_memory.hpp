// How much memory the host has.
#pragma once

#include <cstdint>
#include <filesystem>

namespace porpoise::os {

std::uint64_t total_memory();

/// What this process can take before the host or one of its control groups runs out.
/// `root` holds the proc and sys file systems.
std::uint64_t available_memory(const std::filesystem::path& root = "/");

}  // namespace porpoise::os
