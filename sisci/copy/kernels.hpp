// The copy loops, one set for each vector unit.
#pragma once

#include <cstddef>
#include <span>

namespace porpoise::copier {

constexpr std::size_t kLineBytes = 64;

/// Copies at least kLineBytes between ranges that do not overlap.
using Loop = void (*)(std::byte* to, const std::byte* from, std::size_t size) noexcept;

struct Kernel {
  const char* name;
  Loop cached;
  Loop streaming_stores;  ///< Fenced before it returns.
  Loop streaming_loads;   ///< For reading write-combined memory a line at a time.
};

/// Those that this CPU can run, best first.
std::span<const Kernel> usable_kernels() noexcept;

}  // namespace porpoise::copier
