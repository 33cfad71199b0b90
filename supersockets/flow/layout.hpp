// The shared memory of a flow: the datagrams that one UDP socket sends to one other.
//
//   the writer's inbox   A WriterPage.
//   the reader's inbox   A ReaderPage, then a cell for each datagram, then the longer payloads.
#pragma once

#include <algorithm>
#include <bit>

#include "supersockets/stream/layout.hpp"

namespace porpoise::sockets::flow {

constexpr std::size_t kPageBytes = 4096;
constexpr std::size_t kLargestOnIpv4 = 65507;
constexpr std::size_t kLargestOnIpv6 = 65527;
constexpr std::size_t kBytesInCell = 48;

/// A receive buffer that is set larger holds only this much.
constexpr std::size_t kLargestWindow = std::size_t{7} << 20;

/// About what the kernel counts against a receive buffer for a datagram, and seldom more: a power
/// of two for the payload and headers, or pages if it is long, and an sk_buff.
constexpr std::size_t charge_for(std::size_t size) noexcept {
  constexpr std::size_t kHeaders = 379;
  constexpr std::size_t kLargestInOnePiece = 16384;
  return size + kHeaders <= kLargestInOnePiece ? std::bit_ceil(size + kHeaders) + 256
                                               : (size + 831) / 64 * 64;
}

/// Bits 0-15: the size; 16-31: the writer's CPU mark; 32-63: one more than the datagram's number.
struct Tag {
  std::uint64_t bits;

  static constexpr Tag of(std::uint64_t number, std::uint16_t cpu, std::size_t size) noexcept {
    return {(number + 1) << 32 | std::uint64_t{cpu} << 16 | size};
  }
  [[nodiscard]] constexpr bool is_of(std::uint64_t number) const noexcept {
    return bits >> 32 == static_cast<std::uint32_t>(number + 1);
  }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return bits & 0xFFFF; }
  [[nodiscard]] constexpr std::uint16_t cpu() const noexcept {
    return static_cast<std::uint16_t>(bits >> 16);
  }
};

/// The one cache line that a short datagram moves.
struct alignas(64) Cell {
  Word tag;
  Word sum;  ///< On a lossy link.
  union {
    std::array<std::byte, kBytesInCell> payload;
    Word position;  ///< Of a payload that does not fit.
  };
};
static_assert(sizeof(Cell) == 64);

/// The sizes that follow from the reader's receive buffer.
struct Shape {
  std::size_t window;
  std::size_t data_bytes;  ///< A payload starts within these, and may run on into the slack.

  static constexpr Shape of(std::size_t receive_buffer) noexcept {
    const std::size_t window = std::min(receive_buffer, kLargestWindow);
    return {window, std::bit_ceil(std::max(window + window / 8, std::size_t{128} << 10))};
  }
  /// More than fit the window, since none is charged less than 768 bytes.
  [[nodiscard]] constexpr std::size_t cells() const noexcept { return data_bytes / 512; }
  [[nodiscard]] constexpr std::size_t data_offset() const noexcept {
    return kPageBytes + cells() * sizeof(Cell);
  }
  [[nodiscard]] constexpr std::size_t inbox_bytes() const noexcept {
    constexpr std::size_t kSlack = std::size_t{64} << 10;
    return data_offset() + data_bytes + kSlack;
  }
};

/// How far the reader is. It changes only by compare-and-swap on the reader's host, so processes
/// that share the socket get each datagram once. A flow is open, then sealed, then perhaps
/// returned.
struct Cursor {
  std::uint64_t bits;

  static constexpr std::uint64_t kLeft = 0xFFFF;
  static constexpr std::uint64_t kSealed = 1 << 16;    ///< Only left() more datagrams count.
  static constexpr std::uint64_t kReturned = 1 << 17;  ///< Those are the writer's to send again.
  static constexpr int kTakenShift = 18;

  [[nodiscard]] constexpr std::uint64_t taken() const noexcept { return bits >> kTakenShift; }
  [[nodiscard]] constexpr std::uint64_t left() const noexcept { return bits & kLeft; }
  [[nodiscard]] constexpr bool is_sealed() const noexcept { return (bits & kSealed) != 0; }
  [[nodiscard]] constexpr bool is_returned() const noexcept { return (bits & kReturned) != 0; }
  [[nodiscard]] constexpr bool is_drained() const noexcept { return is_sealed() && left() == 0; }
  /// Whether the reader will get nothing more from the ring.
  [[nodiscard]] constexpr bool is_spent() const noexcept { return is_drained() || is_returned(); }

  [[nodiscard]] constexpr Cursor after_taking() const noexcept {
    return {bits + (std::uint64_t{1} << kTakenShift) - (is_sealed() ? 1 : 0)};
  }
};

struct ReaderPage {
  // The reader's.
  alignas(128) Word cursor;
  Word bytes_taken;
  // Written rarely, from either end.
  alignas(128) Word leaving;  ///< A Reason.
  Word follows_kernel;        ///< Earlier datagrams of the writer's may be in the kernel's queue.
  Word has_heir;              ///< A child that got the ring by fork reads it.
  Word writer_is_gone;        ///< So it will send nothing again.
  Word resent;                ///< What was returned has gone through the kernel.
};
static_assert(sizeof(ReaderPage) == 256);

/// Who has the writer's socket for sending returned datagrams again.
enum class Resender : std::uint64_t { nobody_yet, at_work, too_late };

struct WriterPage {
  // Written rarely, from either end.
  alignas(128) MaybeWord wake_after;  ///< Ring once we have sent more than this many.
  Word open;                          ///< The reader looks at the ring, so we may write it.
  Word leaving;                       ///< A Reason.
  alignas(128) Word credit;           ///< Lags Cursor::taken() by less than a quarter window.
  // The writer's, and its broker's.
  alignas(128) Word sent;
  Word bytes_sent;
  Word dropped;
  Word descriptor;  ///< Of the socket, in the writer's process.
  std::atomic<Resender> resender;
  Word resent;
  Word bytes_resent;
};
static_assert(sizeof(WriterPage) == 384);

}  // namespace porpoise::sockets::flow
