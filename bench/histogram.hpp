// Percentiles of any number of times, in fixed memory.
#pragma once

#include <vector>

#include "bench/figures.hpp"

namespace porpoise::bench {

/// Keeps times from 1/16 ns to 18 minutes, rounded down by less than 0.1%.
class Histogram {
 public:
  Histogram();

  /// Allocates nothing, so it may run in a real-time loop.
  void add(Nanoseconds time) noexcept;

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }

  /// The least time that `percent` of all samples do not exceed; zero if there are none.
  [[nodiscard]] Nanoseconds percentile(double percent) const noexcept;

  [[nodiscard]] Latency summary() const noexcept;

 private:
  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  Nanoseconds max_{};
};

}  // namespace porpoise::bench
