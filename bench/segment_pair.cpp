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

}  // namespace porpoise::bench
