// Chooses how bulk data is stored into a coherent ring.
//
// Ordinary stores are best between CPUs that share a cache. Between distant ones each line must be
// fetched back from the reader first, and stores that go around the cache are twice as fast. The
// scheduler can change which case holds, so both are timed again now and then.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <porpoise/copy.hpp>

#include "sisci/copy/copier.hpp"

namespace porpoise::copier {

class StoreChoice {
 public:
  static constexpr std::size_t kSmallest = 8192;

  explicit StoreChoice(std::size_t ring_bytes) noexcept : ring_bytes_(ring_bytes) {}

  /// Calls `copy`, which stores `size` bytes, with the route.
  template <class Copy>
  void store(std::size_t size, Copy copy) {
    // Each trial begins with a lap of the ring that leaves its lines as that kind of store does.
    const std::size_t lap = stored_ / ring_bytes_;
    const bool streams = lap < 4 ? lap >= 2 : streaming_has_won();
    Trial* const trial = lap == 1 || lap == 3 ? &trials_[lap / 2] : nullptr;
    const Clock::time_point start = trial != nullptr ? Clock::now() : Clock::time_point();
    copy(streams ? Route::around_cache : Route::cached);
    if (streams) {
      flush();  // Ahead of the caller's release store, and so of its reader's acquire.
    }
    if (trial != nullptr) {
      trial->add(start, Clock::now());
    }
    stored_ += size;
    if (lap >= laps_until_trials_) {
      begin_trials();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Trial {
    Clock::time_point began{};
    Clock::duration storing{};
    Clock::duration whole{};

    void add(Clock::time_point start, Clock::time_point end) noexcept {
      began = began == Clock::time_point() ? start : began;
      storing += end - start;
      whole = end - began;
    }
  };

  /// The whole lap counts too, since streaming spares the writer at the reader's cost.
  [[nodiscard]] bool streaming_has_won() const noexcept {
    const auto& [cached, streaming] = trials_;
    return 3 * streaming.storing < 2 * cached.storing && streaming.whole < cached.whole;
  }

  /// A choice that is confirmed stands twice as long, so that the slower kind's trials stay out of
  /// the 99th percentile even of messages that fill the ring.
  void begin_trials() noexcept {
    const bool confirmed = streaming_has_won() == streaming_won_before_;
    laps_until_trials_ = confirmed ? std::min(2 * laps_until_trials_, kMostLaps) : kFewestLaps;
    streaming_won_before_ = streaming_has_won();
    stored_ = 0;
    trials_ = {};
  }

  static constexpr std::size_t kFewestLaps = 256;
  static constexpr std::size_t kMostLaps = 4096;

  std::size_t ring_bytes_;
  std::size_t stored_ = 0;
  std::size_t laps_until_trials_ = kFewestLaps;
  bool streaming_won_before_ = false;
  std::array<Trial, 2> trials_{};
};

}  // namespace porpoise::copier
