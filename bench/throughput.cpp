#include "bench/throughput.hpp"

#include "bench/histogram.hpp"

namespace porpoise::bench {

Result<Figures> measure_throughput(Side& side, Scrutiny scrutiny, const PhaseBody& body) {
  Histogram time_per_operation;
  const auto record = [&](const Phase& phase, const Payload& payload) -> Result<Nanoseconds> {
    const Nanoseconds elapsed = TRY(body(phase, payload));
    if (phase.timed) {
      time_per_operation.add(elapsed / phase.count());
    }
    return elapsed;
  };
  Figures figures{.operations = TRY(run_phases(side, scrutiny, record))};
  if (side.leads()) {
    const double rate = std::chrono::seconds(1) / time_per_operation.percentile(50);
    figures.throughput = {.operations_per_second = rate,
                          .bytes_per_second = rate * static_cast<double>(side.parameters().size)};
  }
  return figures;
}

Result<Figures> measure_transfers(Side& side, TransferEnds ends,
                                  const std::function<Result<>(std::uint64_t times)>& repeat) {
  const auto body = [&](const Phase& phase, const Payload& payload) -> Result<Nanoseconds> {
    if (!ends.source.empty()) {
      payload.write(ends.source, phase.first);
    }
    TRY(side.meet());
    const auto start = Clock::now();
    if (side.leads()) {
      TRY(repeat(phase.count()));
    }
    const Nanoseconds elapsed = Clock::now() - start;
    TRY(side.meet());
    if (!ends.destination.empty()) {
      TRY(payload.check(ends.destination, phase.first));
    }
    return elapsed;
  };
  return measure_throughput(side, Scrutiny::every_byte, body);
}

}  // namespace porpoise::bench
