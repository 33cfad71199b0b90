#include "bench/plan.hpp"

#include <gmock/gmock.h>

#include "tests/rig/expect.hpp"

namespace porpoise::bench {
namespace {

using testing::ElementsAre;

std::vector<std::size_t> planned_sizes(const std::string& text) {
  std::vector<std::size_t> sizes;
  for (const Trial& trial : test::ok(plan({.kind = "bandwidth", .sizes = text}))) {
    sizes.push_back(trial.parameters.size);
  }
  return sizes;
}

TEST(Plan, ASweepDoublesAndKeepsBothEnds) {
  EXPECT_THAT(planned_sizes("8:64"), ElementsAre(8, 16, 32, 64));
  EXPECT_THAT(planned_sizes("300:1K"), ElementsAre(300, 600, 1024));
  EXPECT_THAT(planned_sizes("9,1K:2K,1M"), ElementsAre(9, 1024, 2048, 1 << 20));
}

TEST(Plan, RefusesWhatCannotRunAndSaysWhatCan) {
  constexpr Errc kBad = Errc::invalid_argument;
  EXPECT_FAILS(plan({.kind = "speed"}), kBad, "speed", "latency, bandwidth");
  EXPECT_FAILS(plan({.kind = "dma", .test = "shove"}), kBad, "shove", "push, pull");
  EXPECT_FAILS(plan({.kind = "dma", .sizes = "4"}), kBad, "too small");
  EXPECT_FAILS(plan({.kind = "dma", .sizes = "1M:8"}), kBad, "backwards");
  EXPECT_FAILS(plan({.kind = "dma", .sizes = "8,lots"}), kBad, "lots");
  EXPECT_FAILS(plan({.kind = "channel", .sizes = "1G"}), kBad, "at most 256 MiB");
  EXPECT_FAILS(plan({.kind = "interrupt", .test = "sleeping", .sizes = "8"}), kBad, "no size");
}

}  // namespace
}  // namespace porpoise::bench
