// Chooses how bulk data is stored into a coherent ring.
//
// Ordinary stores are best between CPUs that share a cache. Between distant ones each line must be
// fetched back from the reader first, and stores that go around the cache are twice as fast. The
// scheduler can change which case holds, so both are timed again every few megabytes.
#pragma once

#include <porpoise/copy.hpp>

#include "sisci/copy/copier.hpp"
#include "supersockets/preload/thread.hpp"
#include "supersockets/stream/layout.hpp"

namespace porpoise::sockets {

class StoreChoice {
 public:
  static constexpr std::size_t kSmallest = 8192;

  /// Calls `copy`, which stores `size` bytes, with the route.
  template <class Copy>
  void store(std::size_t size, Copy copy) {
    // Each trial begins with a lap of the ring that leaves its lines as that kind of store does.
    const std::size_t lap = stored_ / kRingBytes;
    const bool is_timed = lap == 1 || lap == 3;
    const bool streams = lap < 4 ? lap >= 2 : 3 * times_[1] < 2 * times_[0];
    const Time start = is_timed ? Clock::now() : Time();
    copy(streams ? copier::Route::around_cache : copier::Route::cached);
    if (streams) {
      flush();  // Ahead of the head; pairs with the acquire in Reader::unread.
    }
    if (is_timed) {
      times_[lap / 2] += Clock::now() - start;
    }
    stored_ += size;
    if (lap >= kLapsPerChoice) {
      *this = {};
    }
  }

 private:
  static constexpr std::size_t kLapsPerChoice = 128;

  std::size_t stored_ = 0;
  std::array<Duration, 2> times_{};
};

}  // namespace porpoise::sockets
