// The benchmark programs that SISCI's users know, in terms of the tests of the kind `sisci`.
#pragma once

#include <array>
#include <string_view>

namespace porpoise::bench::tools {

struct Tool {
  std::string_view name;
  std::string_view about;
  /// The test that is run at each size, and the one that -pull chooses in its place, if any.
  std::string_view test;
  std::string_view pull_test{};
  /// Tests without a size, which come first. Empty names are unused.
  std::array<std::string_view, 2> unsized_tests{};
  std::size_t first_size = 0;
  std::size_t last_size = 0;
};

/// A tool's place here is part of its port, so new ones go last.
inline constexpr std::array kTools = {
    Tool{.name = "scibench2",
         .about = "SCIMemCpy between this node and a remote segment",
         .test = "memcpy",
         .pull_test = "memcpy-pull",
         .first_size = 8,
         .last_size = 64 << 10},
    Tool{.name = "scipp",
         .about = "ping-pong with plain stores and SCIFlush",
         .test = "ping-pong",
         .first_size = 8,
         .last_size = 8 << 10},
    Tool{.name = "dma_bench",
         .about = "DMA between segments, one transfer at a time",
         .test = "dma-push",
         .pull_test = "dma-pull",
         .first_size = 64,
         .last_size = 4 << 20},
    Tool{.name = "intr_bench",
         .about = "ping-pong with interrupts and data interrupts",
         .test = "data",
         .unsized_tests = {"sleeping", "spinning"},
         .first_size = 8,
         .last_size = 1 << 10}};

}  // namespace porpoise::bench::tools
