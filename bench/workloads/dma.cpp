// The workload of DMA queues.
#include <porpoise/dma.hpp>

#include "bench/segment_pair.hpp"
#include "bench/throughput.hpp"
#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

Result<Figures> run_transfers(Side& side, Direction direction) {
  const auto segments = TRY(SegmentPair::open(side));
  const Bytes local = segments.local_memory.bytes();
  const bool push = direction == Direction::push;
  const auto ends = TransferEnds::of(side, direction, local);
  if (!side.leads()) {
    return measure_transfers(side, ends, {});
  }
  auto queue = TRY(DmaQueue::create(side.session()));
  const DmaRange whole{.size = local.size()};
  return measure_transfers(side, ends, [&](std::uint64_t times) -> Result<> {
    for (; times > 0; --times) {
      TRY(push ? queue.push(segments.local, segments.remote, whole)
               : queue.pull(segments.local, segments.remote, whole));
      TRY(queue.wait());
    }
    return {};
  });
}

}  // namespace

Workload dma_transfer(Direction direction) {
  return {.run = [direction](Side& side) { return run_transfers(side, direction); },
          .follower_sleeps = true};
}

}  // namespace porpoise::bench
