#include "bench/histogram.hpp"

#include <gtest/gtest.h>

namespace porpoise::bench {
namespace {

Histogram one_to(int last) {
  Histogram histogram;
  for (int time = last; time > 0; --time) {
    histogram.add(Nanoseconds(time));
  }
  return histogram;
}

TEST(Histogram, PercentilesAreOfTheNearestRank) {
  const Latency latency = one_to(1000).summary();
  EXPECT_EQ(latency.median.count(), 500);
  EXPECT_EQ(latency.p99.count(), 990);
  EXPECT_EQ(latency.p99_9.count(), 999);
  EXPECT_EQ(latency.p99_99.count(), 1000);
  EXPECT_EQ(one_to(3).percentile(50).count(), 2);
  EXPECT_EQ(one_to(3).percentile(0).count(), 1);
}

TEST(Histogram, ARareStallShowsOnlyAtItsOwnPercentile) {
  Histogram histogram;
  for (int sample = 0; sample < 9999; ++sample) {
    histogram.add(Nanoseconds(100));
  }
  histogram.add(Nanoseconds(1 << 20));
  EXPECT_EQ(histogram.summary().p99_99.count(), 100);
  histogram.add(Nanoseconds(1 << 20));
  EXPECT_EQ(histogram.summary().p99_99.count(), 1 << 20);
  EXPECT_EQ(histogram.summary().p99_9.count(), 100);
}

TEST(Histogram, RoundsDownByLessThanAThousandthAtAnyScale) {
  for (const double time : {0.07, 1.3, 87.6, 4567.8, 1.234567e7, 9.87654321e11}) {
    Histogram histogram;
    histogram.add(Nanoseconds(time));
    EXPECT_LE(histogram.percentile(50).count(), time);
    EXPECT_GT(histogram.percentile(50).count(), time * 0.999);
    EXPECT_EQ(histogram.summary().max.count(), time);
  }
}

TEST(Histogram, TakesNoSamplesAndSamplesBeyondItsRange) {
  Histogram histogram;
  EXPECT_EQ(histogram.percentile(50).count(), 0);
  histogram.add(Nanoseconds(0));
  histogram.add(Nanoseconds(1e15));
  EXPECT_EQ(histogram.count(), 2);
  EXPECT_LT(histogram.percentile(50).count(), 0.1);
  EXPECT_EQ(histogram.summary().max.count(), 1e15);
}

TEST(Figures, PrintWithThreeDigits) {
  EXPECT_EQ(time_text(Nanoseconds(87.54)), "87.5 ns");
  EXPECT_EQ(time_text(Nanoseconds(999.7)), "1.00 us");
  EXPECT_EQ(bandwidth_text({.bytes_per_second = 123.4e9}), "123 GB/s");
  EXPECT_EQ(rate_text({.operations_per_second = 4.5e6}), "4.50 M/s");
}

}  // namespace
}  // namespace porpoise::bench
