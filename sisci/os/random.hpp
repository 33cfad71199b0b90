// Numbers that others cannot guess.
#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>

namespace porpoise::os {

inline std::uint64_t random_number() noexcept {
  std::uint64_t value = 0;
  while (::getrandom(&value, sizeof value, 0) < 0 && errno == EINTR) {
  }
  return value;
}

}  // namespace porpoise::os
