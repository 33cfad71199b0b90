// The wire format, which docs/ethernet.md specifies. Numbers are little-endian.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <porpoise/types.hpp>
#include <string_view>
#include <tl/expected.hpp>

#include "sisci/os/bytes.hpp"

namespace porpoise::fabric::eth {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint8_t kVersion = 1;
constexpr std::size_t kSmallestFrame = 256;  ///< The lowest limit that a line may have.
constexpr std::size_t kLargestFrame = 9000;
constexpr std::uint16_t kLargestWindow = 1024;
constexpr std::uint16_t kFirstCredit = 16;

enum class FrameKind : std::uint8_t { data = 1, ack, beacon };

/// Bits of a header's flags.
constexpr std::uint32_t kHasHoles = 1;  ///< The sender holds frames beyond `ack`.
constexpr std::uint32_t kAnswerNow = 2;
constexpr std::uint32_t kIsChoked = 4;  ///< The sender's data frames do not get through.

struct Header {
  std::uint32_t crc = 0;  ///< Of all that follows it in the frame.
  std::uint8_t version = kVersion;
  FrameKind kind{};
  std::uint16_t length = 0;  ///< With this header.
  std::uint16_t port = 0;    ///< Which program on the host it is for.
  std::uint16_t credit = 0;  ///< How many frames from `ack` on the sender has room for.
  std::uint32_t line = 0;    ///< Which of that program's connections.
  std::uint64_t key = 0;
  std::uint32_t epoch = 0;
  std::uint32_t serial = 0;    ///< Counts every frame sent, from 1, so no two have the same.
  std::uint32_t echo = 0;      ///< The highest serial received.
  std::uint32_t sequence = 0;  ///< Counts data frames, from 0. One that is sent again keeps it.
  std::uint32_t ack = 0;       ///< All sequence numbers below it have landed.
  std::uint32_t flags = 0;
};
static_assert(sizeof(Header) == 48 && offsetof(Header, port) == 8 && offsetof(Header, key) == 16);

enum class PieceKind : std::uint8_t { padding, put, get, reply };

/// One bit for each doorbell.
using Bells = std::uint8_t;

/// A data frame is a row of pieces. All but a get are followed by `size` bytes.
struct PieceHeader {
  std::uint32_t offset_low = 0;
  std::uint16_t offset_high = 0;
  PieceKind kind{};
  Bells bells = 0;  ///< Rung once the piece has landed.
  std::uint32_t size = 0;

  [[nodiscard]] std::uint64_t offset() const noexcept {
    return std::uint64_t{offset_high} << 32 | offset_low;
  }
};
static_assert(sizeof(PieceHeader) == 12);

/// Why a frame was dropped.
enum class Drop : std::uint8_t {
  malformed,
  other_version,
  corrupt,
  stray,  ///< For no line of ours.
  wrong_key,
  stale,  ///< Of another epoch.
  duplicate,
  forbidden,  ///< Beyond the memory, the access or the credit that was granted.
  link_down,
  unsent,  ///< The kernel would not take it.
};
constexpr std::array<std::string_view, 10> kDropNames{
    "malformed", "other_version", "corrupt",   "stray",     "wrong_key",
    "stale",     "duplicate",     "forbidden", "link_down", "unsent"};

template <class T>
using Parsed = tl::expected<T, Drop>;
using Dropped = tl::unexpected<Drop>;

struct Frame {
  Header header;
  ConstBytes body;
};

struct Piece {
  PieceHeader header;
  ConstBytes data;
};

/// Takes one frame off the front. After a fault nothing is left, since no length can be trusted.
Parsed<Frame> take_frame(ConstBytes& bytes) noexcept;
/// Nothing at the end of the body, where it leaves nothing, and at a piece that is malformed.
std::optional<Piece> take_piece(ConstBytes& body) noexcept;

/// `bytes` must be long enough.
template <class T>
T read_as(ConstBytes bytes) noexcept {
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

/// The number with these low bits that is nearest to `near`. It may be negative.
constexpr std::int64_t widened(std::uint32_t low, std::int64_t near) noexcept {
  return near + static_cast<std::int32_t>(low - static_cast<std::uint32_t>(near));
}

}  // namespace porpoise::fabric::eth
