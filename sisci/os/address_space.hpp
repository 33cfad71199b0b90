// What this process has mapped where.
#pragma once

#include <sys/types.h>

#include <porpoise/types.hpp>
#include <string>
#include <vector>

namespace porpoise::os {

/// A line of /proc/self/maps.
struct Area {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::string mode;
  ino_t inode = 0;
  std::string name;
};

inline std::uintptr_t address_of(const std::byte* place) {
  return reinterpret_cast<std::uintptr_t>(place);
}

/// The areas that hold `range`; none if it has a hole.
std::vector<Area> areas_of(Bytes range);

/// Whether `range` touches the calling thread's stack. The kernel labels only the first thread's.
bool is_on_own_stack(Bytes range);

}  // namespace porpoise::os
