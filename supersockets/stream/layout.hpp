// The shared memory of one end of a promoted connection.
//
//   inbox     Written by the far end: words, and then a ring of the bytes that it has sent.
//   control   Shared with this end's broker: words, and on a lossy link a ring of the bytes sent.
//
// Offsets count the bytes that went into the ring, from zero. Byte n lies at n modulo kRingBytes.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace porpoise::sockets {

constexpr std::size_t kRingOffset = 4096;
constexpr std::size_t kRingBytes = std::size_t{256} << 10;
constexpr std::size_t kInboxBytes = kRingOffset + kRingBytes;
constexpr std::size_t kSmallestWindow = 1024;

constexpr std::size_t control_bytes(bool coherent) noexcept {
  return coherent ? kRingOffset : kInboxBytes;
}

using Word = std::atomic<std::uint64_t>;

/// A number that zeroed memory does not have yet.
struct MaybeWord {
  Word plus_one;

  [[nodiscard]] std::optional<std::uint64_t> load() const noexcept {
    const std::uint64_t value = plus_one.load(std::memory_order_acquire);
    return value != 0 ? std::optional(value - 1) : std::nullopt;
  }
  void store(std::uint64_t value) noexcept { plus_one.store(value + 1, std::memory_order_release); }

  /// Stores `value` unless there is one. Returns the one that stands. Not across a link.
  std::uint64_t settle(std::uint64_t value) noexcept {
    std::uint64_t found = 0;
    return plus_one.compare_exchange_strong(found, value + 1) ? value : found - 1;
  }
};

constexpr std::size_t kLatestBytes = 48;

/// The one cache line that a short message moves. Adjacent lines are prefetched, hence 128.
struct alignas(128) Head {
  Word sent;
  Word guard;  ///< A Guard. On a lossy link, `sent` xor `sum`.
  union {
    std::array<std::byte, kLatestBytes> latest;  ///< A copy of the last write, if it fits.
    Word sum;                                    ///< On a lossy link: of all bytes up to `sent`.
  };
};

/// Says which write Head::latest holds. Bits 0-7: its size; 8-23: the CPU mark; 24-63: its end.
struct Guard {
  std::uint64_t bits;

  static constexpr Guard of(std::uint64_t end, std::uint16_t cpu, std::size_t size) noexcept {
    return {end << 24 | std::uint64_t{cpu} << 8 | size};
  }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return bits & 0xFF; }
  [[nodiscard]] constexpr std::uint16_t cpu() const noexcept {
    return static_cast<std::uint16_t>(bits >> 8);
  }
  [[nodiscard]] constexpr bool ends_at(std::uint64_t end) const noexcept {
    return (bits ^ end << 24) >> 24 == 0;
  }
};

/// What the far end writes rarely, so that reading it after every write costs nothing.
struct alignas(128) Requests {
  MaybeWord wake_after_sent;    ///< Ring once our `sent` has passed this.
  MaybeWord wake_after_credit;  ///< Ring once our credit has passed this.
  Word open;                    ///< The far end reads its ring, so we may start to write it.
  MaybeWord start;              ///< How many of the far end's bytes on TCP come before the ring's.
  Word leaving;                 ///< A Reason.
  MaybeWord final_consumed;     ///< Where our bytes must go on, on TCP.
};

struct alignas(128) Credit {
  Word consumed;  ///< Lags the far end's Inbox::consumed by less than a quarter window.
  Word cpu;
  Word taken_from_tcp;  ///< Shows that a reader which has yet to reach the ring is at work.
};

constexpr std::uint64_t kFrozen = std::uint64_t{1} << 63;

struct Inbox {
  Head head;
  Requests requests;
  Credit credit;
  /// The owner's. Whoever sets kFrozen ends the ring there, even under a stopped reader.
  alignas(128) Word consumed;
};
static_assert(sizeof(Inbox) == 512 && offsetof(Inbox, consumed) == 384);

constexpr std::uint64_t kReplayBegun = 1;
constexpr std::uint64_t kReplayLocked = 2;  ///< The program or its broker is sending just now.

struct Control {
  Word sent;
  Word leaving;            ///< A Reason.
  MaybeWord tcp_mark;      ///< What tcp::written() was when the ring started.
  MaybeWord final_sent;    ///< A write that ends later did not happen.
  MaybeWord far_consumed;  ///< Requests::final_consumed, if that came over Ethernet.
  Word replay;             ///< Bits: kReplayBegun and kReplayLocked.
  Word replayed;           ///< The program may write to TCP again.
  Word ended;              ///< The broker has let go of the socket.
};
static_assert(sizeof(Control) == 64);

}  // namespace porpoise::sockets
