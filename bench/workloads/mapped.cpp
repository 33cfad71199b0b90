// Workloads of plain loads and stores through mappings.
#include "bench/mapped_link.hpp"
#include "bench/ping_pong.hpp"
#include "bench/segment_pair.hpp"
#include "bench/throughput.hpp"
#include "bench/workloads/workloads.hpp"

namespace porpoise::bench {
namespace {

Result<Figures> run_segment_ping_pong(Side& side) {
  const auto segments = TRY(SegmentPair::open(side));
  auto outbox = TRY(segments.remote.map({.prefault = true}));
  return ping_pong(side, MappedLink(side, segments.local_memory.bytes(), std::move(outbox)));
}

Result<Figures> run_multicast_ping_pong(Side& side) {
  constexpr std::size_t kPage = 4096;
  const Parameters& parameters = side.parameters();
  const std::size_t half = (parameters.size + kPage - 1) / kPage * kPage;
  // The port is unique to this run, so its number also keeps groups of other runs apart.
  const auto group = TRY(RemoteSegment::join_group(side.session(), GroupId{number(parameters.port)},
                                                   2 * half, {.adapter = parameters.adapter}));
  const auto inbox =
      TRY(group.map({.offset = side.leads() ? 0 : half, .size = half, .prefault = true}));
  auto outbox = TRY(group.map({.offset = side.leads() ? half : 0, .size = half, .prefault = true}));
  return ping_pong(side, MappedLink(side, inbox.bytes(), std::move(outbox)));
}

Result<Figures> run_copy(Side& side) {
  const auto segments = TRY(SegmentPair::open(side));
  const Bytes local = segments.local_memory.bytes();
  if (!side.leads()) {
    return measure_transfers(side, {.destination = local}, {});
  }
  const auto remote = TRY(segments.remote.map({.prefault = true}));
  return measure_transfers(side, {.source = local}, [&](std::uint64_t times) -> Result<> {
    for (; times > 0; --times) {
      copy_bytes(remote.data(), local.data(), local.size());
      remote.flush();
    }
    remote.store_barrier();
    return {};
  });
}

}  // namespace

Workload mapped_ping_pong() { return {.run = run_segment_ping_pong}; }
Workload multicast_ping_pong() { return {.run = run_multicast_ping_pong}; }
Workload mapped_copy() { return {.run = run_copy}; }

}  // namespace porpoise::bench
