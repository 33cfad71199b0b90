// Compiled for AVX2. It includes nothing that has inline functions to share with other files.
#include "sisci/ring/hash_avx2.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace porpoise::ring {

std::uint64_t hash_with_avx2(const void* bytes, std::size_t size) noexcept {
  return XXH3_64bits(bytes, size);
}

}  // namespace porpoise::ring
