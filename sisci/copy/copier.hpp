// Chooses how to copy, by size and by the kind of memory.
#pragma once

#include <algorithm>
#include <cstring>

#include "sisci/copy/kernels.hpp"

namespace porpoise::copier {

namespace detail {

/// Covers from kWidth to twice that many bytes with two moves that may overlap.
template <std::size_t kWidth>
inline void copy_ends(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  // All loads come first: one behind a store to the same place in another page would wait for it.
  using Piece [[gnu::vector_size(std::min<std::size_t>(kWidth, 16))]] = char;
  constexpr std::size_t kPieces = 2 * kWidth / sizeof(Piece);
  Piece pieces[kPieces];
  const auto offset_of = [size](std::size_t index) {
    const std::size_t at = index * sizeof(Piece);
    return at < kWidth ? at : at + size - 2 * kWidth;
  };
  for (std::size_t index = 0; index < kPieces; ++index) {
    std::memcpy(&pieces[index], from + offset_of(index), sizeof(Piece));
  }
  for (std::size_t index = 0; index < kPieces; ++index) {
    std::memcpy(to + offset_of(index), &pieces[index], sizeof(Piece));
  }
}

}  // namespace detail

/// At most kLineBytes, with no call and no loop.
[[gnu::always_inline]] inline void copy_short(std::byte* to, const std::byte* from,
                                              std::size_t size) noexcept {
  if (size == 8) [[likely]] {
    // No address depends on the size, so the move need not wait for a size that was just loaded.
    std::memcpy(to, from, 8);
  } else if (size - 8 <= 8) {
    detail::copy_ends<8>(to, from, size);
  } else if (size > 32) {
    detail::copy_ends<32>(to, from, size);
  } else if (size > 16) {
    detail::copy_ends<16>(to, from, size);
  } else if (size >= 4) {
    detail::copy_ends<4>(to, from, size);
  } else if (size != 0) {
    detail::copy_ends<1>(to, from, size);
    to[size / 2] = from[size / 2];
  }
}

enum class Route {
  cached,         ///< Between ordinary memory.
  around_cache,   ///< To write-combined memory, or too much for the cache to keep.
  from_uncached,  ///< Out of write-combined memory.
};

/// The route between ordinary memory for a transfer of `size` bytes in all.
Route route_for(std::size_t size) noexcept;

void copy_long(std::byte* to, const std::byte* from, std::size_t size, Route route) noexcept;

inline void copy(std::byte* to, const std::byte* from, std::size_t size, Route route) noexcept {
  if (size <= kLineBytes) {
    copy_short(to, from, size);
  } else {
    copy_long(to, from, size, route);
  }
}

}  // namespace porpoise::copier
