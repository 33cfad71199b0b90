// The workload of connecting to segments.
#include <porpoise/segment.hpp>

#include "bench/histogram.hpp"
#include "bench/phases.hpp"
#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

// Segment number N holds message N, which shows that a connection reached the right one.
Result<Figures> offer_segments(Side& side) {
  const Parameters& parameters = side.parameters();
  const Payload payload(parameters.seed, Scrutiny::every_byte);
  std::vector<LocalSegment> segments;
  for (std::size_t index = 0; index < parameters.segments; ++index) {
    auto segment = TRY(LocalSegment::create(side.session(), kAnyId, parameters.size));
    payload.write(TRY(segment.map()).bytes(), index);
    TRY(segment.export_on(parameters.adapter));
    TRY(side.tell(segment.id()));
    segments.push_back(std::move(segment));
  }
  const auto idle = [](const Phase&, const Payload&) { return Nanoseconds{}; };
  return Figures{.operations = TRY(run_phases(side, Scrutiny::every_byte, idle))};
}

Result<Nanoseconds> visit(const Side& side, SegmentId id, const Payload& payload,
                          std::size_t index) {
  const auto start = Clock::now();
  const auto segment = TRY(RemoteSegment::connect(side.session(), side.peer(), id, side.route()));
  const auto memory = TRY(segment.map());
  const Nanoseconds elapsed = Clock::now() - start;
  TRY(payload.check(memory.bytes(), index));
  return elapsed;
}

Result<Figures> visit_segments(Side& side) {
  // A prime, so that the visits scatter over all segments.
  constexpr std::uint64_t kStride = 1'000'003;
  std::vector<SegmentId> ids(side.parameters().segments);
  for (SegmentId& id : ids) {
    id = TRY(side.hear<SegmentId>());
  }
  Histogram times;
  const auto body = [&](const Phase& phase, const Payload& payload) -> Result<Nanoseconds> {
    const auto start = Clock::now();
    for (std::uint64_t serial = phase.first; serial < phase.end; ++serial) {
      const std::size_t index = serial * kStride % ids.size();
      const Nanoseconds elapsed = TRY(visit(side, ids[index], payload, index));
      if (phase.timed) {
        times.add(elapsed);
      }
    }
    return Clock::now() - start;
  };
  const std::uint64_t visits = TRY(run_phases(side, Scrutiny::every_byte, body));
  return Figures{.operations = visits, .latency = times.summary()};
}

Result<Figures> run_either(Side& side) {
  return side.leads() ? visit_segments(side) : offer_segments(side);
}

}  // namespace

Workload connect_and_map() { return {.run = run_either}; }

}  // namespace porpoise::bench
