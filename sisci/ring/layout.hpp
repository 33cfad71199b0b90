// The shared layout of a ring. Each end owns an inbox, which only the other end writes:
//
//   Header   words about both directions, each on a pair of cache lines of its own
//   Cell[]   one cache line for each record, holding its ready flag and any short payload
//   data     longer payloads, each contiguous and starting a cache line
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace porpoise::ring {

constexpr std::uint16_t kLayoutVersion = 1;

/// Adjacent-line prefetch makes neighbouring lines contend, hence 128.
struct alignas(128) Word {
  std::uint64_t value;
};

/// The words for one doorbell; wake.hpp says what they hold.
struct WakeWords {
  Word request;     ///< From the far sleeper to this end's waker.
  Word waker_info;  ///< From the far waker to this end's sleeper.
};

struct Header {
  WakeWords data;
  WakeWords room;
  Word consumed;  ///< How many of this end's records the far end has finished with.
  Word signals;   ///< How many signals the far end has sent.
};
static_assert(sizeof(Header) == 768 && offsetof(Header, consumed) == 512);

constexpr std::size_t kInlineBytes = 48;

struct alignas(64) Cell {
  std::uint64_t tag;  ///< A Tag; the record is ready when this has its sequence number.
  union {
    std::uint64_t checksum;  ///< Where stores can be lost.
    /// On a coherent path: the position up to which a long record has been written, before it is
    /// ready. What an earlier record left here lies behind the receiver.
    std::uint64_t filled;
  };
  union {
    std::array<std::byte, kInlineBytes> payload;
    struct {
      std::uint64_t position;  ///< In the data area, counted without wrapping.
      std::uint64_t size;      ///< Only along with `filled`.
    } place;
  };
};
static_assert(sizeof(Cell) == 64 && offsetof(Cell, payload) == 16);

/// Zeroed memory reads as `empty`.
enum class Form : std::uint8_t { empty, in_cell, in_data, end };

/// Bits 0-31: the sequence number's low half; 32-33: the Form; 34-63: the payload's size.
struct Tag {
  std::uint64_t bits;

  static constexpr Tag of(std::uint64_t sequence, Form form, std::size_t size) noexcept {
    return {static_cast<std::uint32_t>(sequence) | static_cast<std::uint64_t>(form) << 32 |
            size << 34};
  }
  [[nodiscard]] constexpr Form form() const noexcept { return static_cast<Form>(bits >> 32 & 3); }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return bits >> 34; }
  [[nodiscard]] constexpr bool announces(std::uint64_t sequence) const noexcept {
    return static_cast<std::uint32_t>(bits) == static_cast<std::uint32_t>(sequence) &&
           form() != Form::empty;
  }
};

/// The dimensions of one direction's ring.
///
/// Credit comes back every quarter ring, and no record is larger than a quarter. So once the
/// receiver has caught up, any record fits, even one that must skip to the ring's start.
class Geometry {
 public:
  static constexpr std::size_t kSmallestLimit = 256;
  static constexpr std::size_t kLargestLimit = std::size_t{256} << 20;

  /// The smallest ring for records of `max_record` bytes, which is at most kLargestLimit.
  explicit constexpr Geometry(std::size_t max_record) noexcept
      : max_record_(std::bit_ceil(std::max(max_record, kSmallestLimit))),
        cells_(std::clamp<std::size_t>(max_record_ / 64, 16, 1024)) {}

  [[nodiscard]] constexpr std::size_t max_record() const noexcept { return max_record_; }
  [[nodiscard]] constexpr std::size_t cells() const noexcept { return cells_; }
  [[nodiscard]] constexpr std::size_t data_bytes() const noexcept { return 4 * max_record_; }
  [[nodiscard]] constexpr std::size_t inbox_bytes() const noexcept {
    return data_start() + data_bytes();
  }

  [[nodiscard]] constexpr std::size_t cell_index(std::uint64_t sequence) const noexcept {
    return sequence & (cells_ - 1);
  }
  [[nodiscard]] constexpr std::size_t cell_offset(std::uint64_t sequence) const noexcept {
    return sizeof(Header) + cell_index(sequence) * sizeof(Cell);
  }
  [[nodiscard]] constexpr std::size_t data_offset(std::uint64_t position) const noexcept {
    return data_start() + (position & (data_bytes() - 1));
  }

  /// Whether `size` bytes from `position` stay clear of the wrap.
  [[nodiscard]] constexpr bool is_contiguous(std::uint64_t position,
                                             std::size_t size) const noexcept {
    return data_offset(position) + size <= inbox_bytes();
  }

  static constexpr std::size_t padded(std::size_t size) noexcept {
    return (size + sizeof(Cell) - 1) & ~(sizeof(Cell) - 1);
  }

 private:
  [[nodiscard]] constexpr std::size_t data_start() const noexcept {
    return sizeof(Header) + cells_ * sizeof(Cell);
  }

  std::size_t max_record_;
  std::size_t cells_;
};

}  // namespace porpoise::ring
