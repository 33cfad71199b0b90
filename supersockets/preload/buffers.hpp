// The program's side of a read or a write.
#pragma once

#include <sys/uio.h>

#include <climits>
#include <span>

#include "sisci/copy/copier.hpp"
#include "supersockets/stream/end.hpp"

namespace porpoise::sockets {

/// The most that the kernel moves in one call.
constexpr std::size_t kLargestCall = 0x7FFF'F000;

struct Extent {
  std::size_t size = 0;
  bool is_valid = true;  ///< If not, the kernel refuses the call before it moves a byte.
  bool has_null = false;
};

inline Extent extent_of(std::span<const iovec> pieces) noexcept {
  constexpr std::uintptr_t kNullPage = 4096;
  if (pieces.size() > IOV_MAX || pieces.data() == nullptr) [[unlikely]] {
    return {.is_valid = pieces.empty()};
  }
  Extent extent;
  for (const iovec& piece : pieces) {
    extent.is_valid &= piece.iov_len <= SSIZE_MAX;
    extent.has_null |=
        piece.iov_len != 0 && reinterpret_cast<std::uintptr_t>(piece.iov_base) < kNullPage;
    extent.size = std::min(extent.size + std::min(piece.iov_len, kLargestCall), kLargestCall);
  }
  return extent;
}

/// A place in a list of buffers. Copying does not move it, since the copy may yet come too late.
class Buffers {
 public:
  static constexpr std::size_t kMostPiecesAtOnce = 32;
  using Pieces = std::array<iovec, kMostPiecesAtOnce>;

  Buffers() = default;
  explicit Buffers(std::span<const iovec> pieces) noexcept : pieces_(pieces) {}

  void copy_to(const Stretch& ring, copier::Route route) const noexcept {
    copy(ring, [route](std::byte* ours, std::byte* theirs, std::size_t size) {
      copier::copy(ours, theirs, size, route);
    });
  }

  void copy_from(const Stretch& ring) const noexcept {
    copy(ring, [](std::byte* ours, std::byte* theirs, std::size_t size) {
      copier::copy(theirs, ours, size, copier::Route::cached);
    });
  }

  void advance(std::size_t size) noexcept {
    offset_ += size;
    while (pieces_.size() > 1 && offset_ >= pieces_.front().iov_len) {
      offset_ -= pieces_.front().iov_len;
      pieces_ = pieces_.subspan(1);
    }
  }

  /// Describes at most the next `size` bytes, for the kernel.
  std::span<iovec> describe(std::size_t size, Pieces& into) const noexcept {
    std::size_t count = 0;
    for (Buffers rest = *this; size != 0 && count < into.size(); ++count) {
      const Bytes piece = rest.take(size);
      into[count] = {piece.data(), piece.size()};
      size -= piece.size();
    }
    return std::span(into).first(count);
  }

 private:
  /// The next contiguous bytes, of which there is at least one.
  Bytes take(std::size_t most) noexcept {
    advance(0);
    const iovec& piece = pieces_.front();
    const Bytes bytes(static_cast<std::byte*>(piece.iov_base) + offset_,
                      std::min(most, piece.iov_len - offset_));
    offset_ += bytes.size();
    return bytes;
  }

  template <class Copy>
  void copy(const Stretch& ring, Copy move) const noexcept {
    if (pieces_.size() == 1 && ring.second.empty()) [[likely]] {
      move(ring.first.data(), static_cast<std::byte*>(pieces_.front().iov_base) + offset_,
           ring.first.size());
      return;
    }
    Buffers rest = *this;
    for (Bytes part : {ring.first, ring.second}) {
      while (!part.empty()) {
        const Bytes piece = rest.take(part.size());
        move(part.data(), piece.data(), piece.size());
        part = part.subspan(piece.size());
      }
    }
  }

  std::span<const iovec> pieces_;
  std::size_t offset_ = 0;
};

}  // namespace porpoise::sockets
