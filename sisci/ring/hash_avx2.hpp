// XXH3 for x86-64 CPUs that have AVX2. It gives the same values as on any other.
#pragma once

#include <cstddef>
#include <cstdint>

namespace porpoise::ring {

std::uint64_t hash_with_avx2(const void* bytes, std::size_t size) noexcept;

}  // namespace porpoise::ring
