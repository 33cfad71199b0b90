// The tests that `porpoise bench` offers, by name.
#pragma once

#include <string_view>
#include <vector>

#include "bench/side.hpp"

namespace porpoise::bench {

struct Test {
  std::string_view kind;
  std::string_view name;
  std::string_view about;
  std::function<Result<Workload>(const Parameters&)> make;
  /// The sizes of a full run, and of a short one. None where the test has no size to choose.
  std::vector<std::size_t> sizes{};
  std::vector<std::size_t> brief_sizes{};
  std::size_t max_size = 0;

  [[nodiscard]] bool uses_dma() const;
};

/// Tests of one kind stand together.
const std::vector<Test>& catalog();

/// The kinds that have options or notes of their own.
inline constexpr std::string_view kDmaKind = "dma";
inline constexpr std::string_view kStreamKind = "stream";
inline constexpr std::string_view kConnectKind = "connect";
inline constexpr std::string_view kSisciKind = "sisci";
inline constexpr std::string_view kLimitsKind = "limits";

}  // namespace porpoise::bench
