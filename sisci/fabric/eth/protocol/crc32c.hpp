// CRC32C, the checksum of every frame.
#pragma once

#include <porpoise/types.hpp>
#include <vector>

namespace porpoise::fabric::eth {

/// Continues `crc`, which is zero at the start, over `bytes`.
std::uint32_t crc32c(std::uint32_t crc, ConstBytes bytes) noexcept;

/// The same on the bare register, which is the inverse of the checksum.
using CrcKernel = std::uint32_t (*)(std::uint32_t state, ConstBytes bytes) noexcept;

/// Those that this CPU can run, the fastest last.
std::vector<CrcKernel> crc_kernels();

}  // namespace porpoise::fabric::eth
