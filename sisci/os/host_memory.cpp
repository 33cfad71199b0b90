#include "sisci/os/host_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace porpoise::os {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

/// The number that follows the word `key` in a file, or that starts it if `key` is empty.
std::optional<std::uint64_t> read_number(const fs::path& file, std::string_view key = {}) {
  std::ifstream in(file);
  std::string word;
  while (word != key && in >> word) {
  }
  std::uint64_t value = 0;
  return in >> value ? std::optional(value) : std::nullopt;
}

std::uint64_t room_in_group(const fs::path& group) {
  const auto limit = read_number(group / "memory.max");
  if (!limit) {
    return kUnlimited;
  }
  const std::uint64_t reclaimable =
      read_number(group / "memory.stat", "inactive_file").value_or(0) +
      read_number(group / "memory.stat", "active_file").value_or(0);
  const std::uint64_t used = read_number(group / "memory.current").value_or(0);
  return *limit - std::min(*limit, used - std::min(used, reclaimable));
}

fs::path own_group(const fs::path& root) {
  constexpr std::string_view kUnified = "0::/";
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with(kUnified)) {
      return line.substr(kUnified.size());
    }
  }
  return {};
}

}  // namespace

std::uint64_t total_memory() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
         static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

std::uint64_t available_memory(const fs::path& root) {
  const auto kibibytes = read_number(root / "proc/meminfo", "MemAvailable:");
  fs::path group = root / "sys/fs/cgroup";
  std::uint64_t room = std::min(kibibytes ? *kibibytes << 10 : kUnlimited, room_in_group(group));
  for (const fs::path& part : own_group(root)) {
    group /= part;
    room = std::min(room, room_in_group(group));
  }
  return room;
}

}  // namespace porpoise::os
