#include "supersockets/stream/running_sum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace porpoise::sockets {

RunningSum::RunningSum() noexcept {
  static_assert(sizeof(XXH3_state_t) <= sizeof state_ && alignof(XXH3_state_t) <= 64);
  XXH3_64bits_reset(new (state_.data()) XXH3_state_t{});
}

void RunningSum::add(const Stretch& bytes) noexcept {
  auto* state = reinterpret_cast<XXH3_state_t*>(state_.data());
  for (const Bytes piece : {bytes.first, bytes.second}) {
    if (!piece.empty()) {
      XXH3_64bits_update(state, piece.data(), piece.size());
    }
  }
}

std::uint64_t RunningSum::value() const noexcept {
  return XXH3_64bits_digest(reinterpret_cast<const XXH3_state_t*>(state_.data()));
}

}  // namespace porpoise::sockets
