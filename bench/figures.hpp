// What a workload measured, and how it reads in print.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <porpoise/session.hpp>
#include <string>

namespace porpoise::bench {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

struct Latency {
  Nanoseconds median{};
  Nanoseconds p99{};
  Nanoseconds p99_9{};
  Nanoseconds p99_99{};
  Nanoseconds max{};
};

struct Throughput {
  double operations_per_second = 0;
  double bytes_per_second = 0;
};

struct Figures {
  std::uint64_t operations = 0;  ///< How many were timed.
  std::optional<Latency> latency{};
  std::optional<Throughput> throughput{};
  std::optional<std::uint64_t> missed_deadlines{};
};

/// Such as "87.5 ns" or "4.50 us".
std::string time_text(Nanoseconds time);
/// Such as "12.3 GB/s", in powers of ten.
std::string bandwidth_text(const Throughput& throughput);
/// Such as "45.6 M/s".
std::string rate_text(const Throughput& throughput);

/// A sentence that says what does the copying in a DMA figure.
const char* dma_text(const AdapterInfo& adapter);

}  // namespace porpoise::bench
