// Copying between a program's buffers and a ring.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <porpoise/types.hpp>

#include "sisci/copy/copier.hpp"

namespace porpoise::provider {

using Buffers = std::span<const iovec>;

constexpr std::size_t kMostBuffers = 4;

/// Calls `visit(address, done, size)` on each stretch of the `size` bytes from `offset` on.
template <class Visit>
[[gnu::always_inline]] inline void for_each_stretch(Buffers buffers, std::size_t offset,
                                                    std::size_t size, Visit visit) noexcept {
  if (buffers.size() == 1) [[likely]] {
    return visit(static_cast<std::byte*>(buffers[0].iov_base) + offset, 0, size);
  }
  std::size_t done = 0;
  for (const iovec& buffer : buffers) {
    const std::size_t skipped = std::min(offset, buffer.iov_len);
    const std::size_t length = std::min(size - done, buffer.iov_len - skipped);
    visit(static_cast<std::byte*>(buffer.iov_base) + skipped, done, length);
    offset -= skipped;
    done += length;
  }
}

[[gnu::always_inline]] inline void gather(Bytes to, Buffers from, std::size_t offset,
                                          copier::Route route = copier::Route::cached) noexcept {
  for_each_stretch(from, offset, to.size(),
                   [&](const std::byte* source, std::size_t done, std::size_t size) {
                     copier::copy(to.data() + done, source, size, route);
                   });
}

[[gnu::always_inline]] inline void scatter(Buffers to, std::size_t offset, ConstBytes from,
                                           copier::Route route = copier::Route::cached) noexcept {
  for_each_stretch(to, offset, from.size(),
                   [&](std::byte* target, std::size_t done, std::size_t size) {
                     copier::copy(target, from.data() + done, size, route);
                   });
}

}  // namespace porpoise::provider
