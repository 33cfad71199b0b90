// Identifiers, permissions and timeouts that the whole API shares.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace porpoise {

/// A node of the cluster: 4, 8, 12 and so on, never 252.
enum class NodeId : std::uint16_t {};
/// One of a node's adapters, from 0. Adapters of the same number share a fabric.
enum class AdapterNo : std::uint8_t {};
/// Each of these three kinds of id is unique on its node. Automatic ones start at 2^31.
enum class SegmentId : std::uint32_t {};
enum class InterruptId : std::uint32_t {};
enum class Port : std::uint32_t {};
/// A multicast group.
enum class GroupId : std::uint32_t {};

/// Pass this as an id to have a free one picked.
inline constexpr std::nullopt_t kAnyId = std::nullopt;

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

enum class Access : std::uint8_t { none, read, read_write };

/// Who may connect. As for files, the first class that matches decides; root counts as the owner.
/// Interrupts and channels need read_write.
struct Permissions {
  Access owner = Access::read_write;
  Access group = Access::none;
  Access others = Access::none;
  std::optional<gid_t> group_id{};  ///< By default, the creator's group.

  static constexpr Permissions everyone(Access access = Access::read_write) {
    return {.owner = access, .group = access, .others = access};
  }
};

/// How long a call may wait: a duration from when it starts to wait, or a fixed deadline.
class Timeout {
 public:
  using Clock = std::chrono::steady_clock;

  template <class Rep, class Period>
  constexpr Timeout(std::chrono::duration<Rep, Period> span) noexcept : value_(saturated(span)) {}
  constexpr Timeout(Clock::time_point deadline) noexcept
      : value_(deadline.time_since_epoch()), absolute_(true) {}

  [[nodiscard]] constexpr bool is_forever() const noexcept {
    return value_ == Clock::duration::max();
  }
  [[nodiscard]] constexpr bool is_zero() const noexcept { return value_.count() <= 0; }

  /// The deadline of a wait that starts now.
  [[nodiscard]] Clock::time_point deadline() const noexcept {
    if (absolute_ || is_forever() || is_zero()) {
      return Clock::time_point(value_);
    }
    return Clock::now() + value_;
  }

 private:
  // A century and more is forever, so that no sum with the clock overflows.
  static constexpr Clock::duration saturated(std::chrono::duration<double> span) noexcept {
    if (span >= std::chrono::years(100)) {
      return Clock::duration::max();
    }
    return span.count() > 0 ? std::chrono::ceil<Clock::duration>(span) : Clock::duration::zero();
  }

  Clock::duration value_;
  bool absolute_ = false;
};

inline constexpr Timeout kForever = Timeout::Clock::time_point::max();
inline constexpr Timeout kNoWait = Timeout::Clock::duration::zero();

/// How to reach something on another node, or on this one.
struct ConnectOptions {
  AdapterNo adapter{0};
  Timeout wait = kNoWait;  ///< Keep trying this long while the target is not on offer yet.
};

/// The outcome of a send that must not block. A full ring is no error.
enum class Push : std::uint8_t { done, full };

}  // namespace porpoise
