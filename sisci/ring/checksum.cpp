#include "sisci/ring/checksum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace porpoise::ring {

std::uint64_t checksum(std::uint64_t sequence, Tag tag, std::uint64_t position,
                       ConstBytes payload) noexcept {
  const std::array<std::uint64_t, 4> parts{sequence, tag.bits, position,
                                           XXH3_64bits(payload.data(), payload.size())};
  return XXH3_64bits(parts.data(), sizeof parts);
}

}  // namespace porpoise::ring
