#include "sisci/ring/checksum.hpp"

#include "sisci/ring/hash_avx2.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace porpoise::ring {
namespace {

std::uint64_t hash_of(ConstBytes payload) noexcept {
#if defined(__x86_64__)
  // Shorter inputs use no vectors.
  if (payload.size() > XXH3_MIDSIZE_MAX && __builtin_cpu_supports("avx2")) {
    return hash_with_avx2(payload.data(), payload.size());
  }
#endif
  return XXH3_64bits(payload.data(), payload.size());
}

}  // namespace

std::uint64_t checksum(std::uint64_t sequence, Tag tag, std::uint64_t position,
                       ConstBytes payload) noexcept {
  const std::array<std::uint64_t, 4> parts{sequence, tag.bits, position, hash_of(payload)};
  return XXH3_64bits(parts.data(), sizeof parts);
}

}  // namespace porpoise::ring
