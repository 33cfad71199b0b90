// Segments with several holders on one node.
#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

// Another program on this node has made the segment.
struct SharedSegments : Contract {
  void share() const {
    theirs.call([](LocalSegment& own) { ok(own.share()); });
  }

  Remote<Session> neighbour = cluster.start(kNear);
  Remote<LocalSegment> theirs = offer(neighbour);
};
ON_EVERY_FABRIC(SharedSegments);

TEST_P(SharedSegments, CanBeJoinedOnlyOnceShared) {
  EXPECT_FAILS(LocalSegment::join(near, SegmentId{1}), Errc::not_found);
  EXPECT_FAILS(LocalSegment::join(near, kSegment), Errc::permission_denied);
  share();
  fill(theirs, 1);
  const auto ours = ok(LocalSegment::join(near, kSegment));
  EXPECT_EQ(ours.size(), kBlock);
  EXPECT_TRUE(has_pattern(ok(ours.map()).bytes(), 1));
}

TEST_P(SharedSegments, CanBeWithdrawnAndExportedByAnyHolder) {
  share();
  auto ours = ok(LocalSegment::join(near, kSegment));
  ok(ours.withdraw());
  EXPECT_FAILS(try_connect(far), Errc::not_found);
  theirs.call([](LocalSegment& own) { ok(own.export_on()); });
  EXPECT_OK(try_connect(far));
}

TEST_P(SharedSegments, KeepTheirConnectionsUntilTheLastHolderHasGone) {
  const auto connection = connect_to(far);
  EXPECT_EQ(next_event(theirs).kind, EventKind::connected);
  share();
  auto ours = ok(LocalSegment::join(near, kSegment));
  EXPECT_EQ(next_event(ours), (Event{EventKind::connected, kFar}));
  neighbour.peer().kill();
  connection.call([](RemoteSegment& own) { ok(own.put(0, pattern(kBlock, 2))); });
  EXPECT_TRUE(has_pattern(ok(ours.map()).bytes(), 2));
  ours.remove();
  EXPECT_EQ(next_event(connection).kind, EventKind::disconnected);
  EXPECT_OK(LocalSegment::create(near, kSegment, kBlock));
}

TEST_P(SharedSegments, StayReachableWhicheverHolderLetsGo) {
  share();
  const auto connection = connect_to(far);
  std::optional other(std::move(theirs));
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    auto ours = ok(LocalSegment::join(near, kSegment));
    EXPECT_EQ(next_event(ours).kind, EventKind::connected);
    other->call([](LocalSegment& own) { own.remove(); });
    connection.call([](RemoteSegment& own, auto with) { ok(own.put(0, pattern(kBlock, with))); },
                    seed);
    other.emplace(
        neighbour.make([](Session& own) { return ok(LocalSegment::join(own, kSegment)); }));
    ours.remove();
    EXPECT_TRUE(has_pattern(contents(connection), seed));
  }
}

}  // namespace
}  // namespace porpoise::test
