#include "bench/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace porpoise::bench {
namespace {

// The exponent and top ten mantissa bits of a positive double sort as the double does, so they
// number buckets of equal relative width.
constexpr int kDroppedBits = 52 - 10;
constexpr double kLeast = 0x1p-4;
constexpr double kGreatest = 0x1p40;

constexpr std::uint64_t leading_bits(double value) {
  return std::bit_cast<std::uint64_t>(value) >> kDroppedBits;
}

constexpr std::size_t bucket_of(double value) {
  return leading_bits(std::clamp(value, kLeast, kGreatest)) - leading_bits(kLeast);
}

constexpr double floor_of(std::size_t bucket) {
  return std::bit_cast<double>((bucket + leading_bits(kLeast)) << kDroppedBits);
}

}  // namespace

Histogram::Histogram() : buckets_(bucket_of(kGreatest) + 1) {}

void Histogram::add(Nanoseconds time) noexcept {
  ++buckets_[bucket_of(time.count())];
  ++count_;
  max_ = std::max(max_, time);
}

Nanoseconds Histogram::percentile(double percent) const noexcept {
  // 99.9 has no exact double: without the slack, 99.9% of 1000 could round up to rank 1000.
  constexpr double kSlack = 1 - 1e-14;
  const double rank = std::ceil(percent / 100 * static_cast<double>(count_) * kSlack);
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (seen > 0 && static_cast<double>(seen) >= rank) {
      return std::min(Nanoseconds(floor_of(bucket)), max_);
    }
  }
  return max_;
}

Latency Histogram::summary() const noexcept {
  return {.median = percentile(50),
          .p99 = percentile(99),
          .p99_9 = percentile(99.9),
          .p99_99 = percentile(99.99),
          .max = max_};
}

}  // namespace porpoise::bench
