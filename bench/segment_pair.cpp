#include "bench/segment_pair.hpp"

namespace porpoise::bench {

Result<SegmentPair> SegmentPair::open(Side& side) {
  auto local = TRY(LocalSegment::create(side.session(), kAnyId, side.parameters().size));
  auto memory = TRY(local.map({.prefault = true}));
  TRY(local.export_on(side.parameters().adapter));
  const SegmentId peer_id = TRY(side.trade(local.id()));
  auto remote = TRY(RemoteSegment::connect(side.session(), side.peer(), peer_id, side.route()));
  return SegmentPair{std::move(local), std::move(memory), std::move(remote)};
}

Result<SegmentPair> open_tripwire(Side& side, std::function<void()> trip) {
  auto segments = TRY(SegmentPair::open(side));
  TRY(segments.remote.events().on_event([trip = std::move(trip)](const Event&) { trip(); }));
  return segments;
}

Failure tripped() {
  return fail(Errc::peer_lost, "the other side ended, or the link to it failed");
}

}  // namespace porpoise::bench
