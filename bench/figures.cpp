#include "bench/figures.hpp"

#include <fmt/core.h>

#include <array>
#include <string_view>

namespace porpoise::bench {
namespace {

// Three significant digits, in units that are each a thousand times the one before.
std::string scaled_text(double value, const std::array<std::string_view, 4>& units) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) {
    value /= 1000;
  }
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return fmt::format("{:.{}f}{}", value, decimals, units.at(unit));
}

}  // namespace

std::string time_text(Nanoseconds time) {
  return scaled_text(time.count(), {" ns", " us", " ms", " s"});
}

std::string bandwidth_text(const Throughput& throughput) {
  return scaled_text(throughput.bytes_per_second, {" B/s", " kB/s", " MB/s", " GB/s"});
}

std::string rate_text(const Throughput& throughput) {
  return scaled_text(throughput.operations_per_second, {"/s", " k/s", " M/s", " G/s"});
}

const char* dma_text(const AdapterInfo& adapter) {
  if (!adapter.can_map) {
    return "DMA ran on the CPUs: one sends frames from the segment, and the other copies them in.";
  }
  return adapter.dma_engine
             ? "DMA ran on the adapter's engine."
             : "DMA ran on the CPU, not an engine: a worker and the waiting caller both copy.";
}

}  // namespace porpoise::bench
