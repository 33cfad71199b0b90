// Seeded test data, which both sides of a transfer can work out for themselves.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <porpoise/types.hpp>
#include <vector>

namespace porpoise::test {

using Buffer = std::vector<std::byte>;

inline constexpr std::size_t kKiB = std::size_t{1} << 10;
inline constexpr std::size_t kMiB = std::size_t{1} << 20;

/// Each seed names an endless stream without a zero byte. This copies it from `offset` on.
void fill(Bytes bytes, std::uint64_t seed, std::uint64_t offset = 0);
Buffer pattern(std::size_t size, std::uint64_t seed, std::uint64_t offset = 0);

testing::AssertionResult has_pattern(ConstBytes bytes, std::uint64_t seed,
                                     std::uint64_t offset = 0);
testing::AssertionResult same_bytes(ConstBytes actual, ConstBytes expected);
testing::AssertionResult all_zero(ConstBytes bytes);

}  // namespace porpoise::test
