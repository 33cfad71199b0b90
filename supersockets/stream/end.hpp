// One end's view of the memory of a promoted connection. The program and its broker each have one.
#pragma once

#include <sched.h>

#include <algorithm>
#include <porpoise/copy.hpp>
#include <porpoise/types.hpp>

#include "sisci/os/barrier.hpp"
#include "supersockets/stream/layout.hpp"

namespace porpoise::sockets {

/// Bytes of a ring, which may wrap.
struct Stretch {
  Bytes first;
  Bytes second;

  static Stretch of(std::byte* ring, std::uint64_t offset, std::size_t size) noexcept {
    const std::size_t start = offset % kRingBytes;
    const std::size_t straight = std::min(size, kRingBytes - start);
    return {{ring + start, straight}, {ring, size - straight}};
  }
  [[nodiscard]] std::size_t size() const noexcept { return first.size() + second.size(); }
};

/// Never zero, which stands for a CPU that is unknown or on another host.
inline std::uint16_t cpu_mark() noexcept {
  return static_cast<std::uint16_t>(::sched_getcpu() + 1);
}

struct End {
  Control* control;
  Inbox* near;
  Inbox* far;
  bool coherent;  ///< If not, stores to `far` are posted, and may vanish.

  static End over(std::byte* control, std::byte* near, std::byte* far, bool coherent) noexcept {
    return {reinterpret_cast<Control*>(control), reinterpret_cast<Inbox*>(near),
            reinterpret_cast<Inbox*>(far), coherent};
  }

  static std::byte* ring_of(void* block) noexcept {
    return static_cast<std::byte*>(block) + kRingOffset;
  }

  /// Where sent bytes are kept until they are consumed.
  [[nodiscard]] std::byte* kept() const noexcept {
    return coherent ? ring_of(far) : ring_of(control);
  }

  [[nodiscard]] bool is_leaving() const noexcept {
    return (control->leaving.load(std::memory_order_relaxed) |
            near->requests.leaving.load(std::memory_order_relaxed)) != 0;
  }

  /// Changes for as long as the far end keeps reading.
  [[nodiscard]] std::uint64_t far_progress() const noexcept {
    return near->credit.consumed.load(std::memory_order_relaxed) +
           near->credit.taken_from_tcp.load(std::memory_order_relaxed);
  }

  /// Sends earlier stores on their way, ahead of later stores and loads.
  void fence() const noexcept {
    if (coherent) [[likely]] {
      os::store_load_fence();
    } else {
      os::device_fence();
    }
  }

  /// Waits until earlier stores have landed, and those that the far end fenced before.
  /// False if the link is dead.
  bool barrier() const noexcept {
    fence();
    if (coherent) [[likely]] {
      return true;
    }
    const bool alive = far->consumed.load(std::memory_order_relaxed) != UINT64_MAX;
    os::device_fence();  // Later local loads must wait for the reply; pairs with the far fence().
    return alive;
  }
};

/// The waker's side of a request to ring.
class WakeAnswer {
 public:
  /// Whether to ring, now that `reached` is published and fenced. True once for each request.
  bool is_due(const MaybeWord& request, std::uint64_t reached) noexcept {
    const std::uint64_t asked = request.plus_one.load(std::memory_order_relaxed);
    if (asked == answered_ || asked > reached) [[likely]] {
      return false;
    }
    answered_ = asked;
    return true;
  }

 private:
  std::uint64_t answered_ = 0;
};

/// The sleeper's side. It names what it has seen, so any number of threads can make one request.
class WakeRequest {
 public:
  /// The caller then looks again.
  void post(const End& end, MaybeWord& request, std::uint64_t seen) noexcept {
    if (posted_ != seen) {
      posted_ = seen;
      request.store(seen);
      end.barrier();  // pairs with the fence() before WakeAnswer::is_due
    }
  }

 private:
  std::optional<std::uint64_t> posted_;
};

}  // namespace porpoise::sockets
