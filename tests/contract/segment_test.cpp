// The life of a segment: create, export, connect, copy, withdraw and remove.
#include <set>

#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

CONTRACT_SUITE(Segments);
CONTRACT_SUITE(SegmentsOnTwoFabrics, {.fabrics = 2});

void withdraw(const Remote<LocalSegment>& segment, Withdraw how,
              std::optional<AdapterNo> adapter = {}) {
  segment.call([](LocalSegment& own, auto... rest) { ok(own.withdraw(rest...)); }, how, adapter);
}

TEST_P(Segments, ShowBothSidesTheirIdAndExactSize) {
  const auto segment = offer(near, 12345);
  EXPECT_EQ(segment.id(), kSegment);
  EXPECT_EQ(segment.size(), 12345U);
  connect_to(far).call([](RemoteSegment& connection) {
    EXPECT_EQ(connection.node(), kNear);
    EXPECT_EQ(connection.id(), kSegment);
    EXPECT_EQ(connection.adapter(), AdapterNo{0});
    EXPECT_EQ(connection.size(), 12345U);
    EXPECT_EQ(connection.access(), Access::read_write);
  });
}

TEST_P(Segments, GetDistinctAutomaticIdsFromTheUpperHalf) {
  std::vector<LocalSegment> segments;
  std::set<SegmentId> ids;
  while (segments.size() < 50) {
    ids.insert(segments.emplace_back(ok(LocalSegment::create(near, kAnyId, 1))).id());
  }
  EXPECT_EQ(ids.size(), segments.size());
  EXPECT_GE(*ids.begin(), SegmentId{1U << 31});
}

TEST_P(Segments, HaveIdsThatAreUniqueOnlyOnTheirNodeAndInTheirKind) {
  const auto segment = offer(near);
  EXPECT_FAILS(LocalSegment::create(cluster.open(kNear), kSegment, kBlock), Errc::id_in_use);
  const auto namesake = offer(far, 2 * kBlock);
  EXPECT_EQ(connect_to(near, kFar).size(), 2 * kBlock);
  const auto number = static_cast<std::uint32_t>(kSegment);
  EXPECT_OK(Interrupt::create(near, InterruptId{number}));
  EXPECT_OK(Listener::create(near, Port{number}));
}

TEST_P(Segments, AreZeroedEvenWhenTheirIdIsReused) {
  for (std::uint64_t round = 0; round < 3; ++round) {
    const auto segment = offer(far);
    EXPECT_TRUE(all_zero(contents(connect_to(near))));
    fill(segment, round);
  }
}

TEST_P(Segments, TakeNoConnectionUntilExported) {
  auto segment = ok(LocalSegment::create(near, kSegment, kBlock));
  EXPECT_FAILS(try_connect(far), Errc::not_found);
  ok(segment.export_on());
  EXPECT_OK(try_connect(far));
}

TEST_P(Segments, CanBeWaitedFor) {
  const auto connector = asleep_in(
      [&] { EXPECT_OK(RemoteSegment::connect(near, kFar, kSegment, {.wait = kPatience})); });
  const auto segment = offer(far);
  EXPECT_EQ(next_event(segment).kind, EventKind::connected);
  EXPECT_EQ(next_event(segment).kind, EventKind::disconnected);
}

TEST_P(Segments, AreWaitedForOnlyAsLongAsAsked) {
  const auto connect = [&] {
    EXPECT_FAILS(RemoteSegment::connect(near, kFar, kSegment, {.wait = kMoment}), Errc::not_found);
  };
  EXPECT_GE(time_of(connect), kMoment);
}

TEST_P(Segments, CanBeReachedFromTheirOwnNodeAndProgram) {
  const auto segment = offer(near);
  ok(connect_to(near, kNear).put(0, pattern(kBlock, 1)));
  EXPECT_TRUE(has_pattern(ok(segment.map()).bytes(), 1));
  EXPECT_TRUE(has_pattern(contents(connect_to(cluster.start(kNear))), 1));
}

TEST_P(Segments, TakePutsAndGetsOfAnySizeAtAnyOffset) {
  Buffer expected(3 * kMiB + 5);
  const auto segment = offer(far, expected.size());
  const auto connection = connect_to(near);
  for (const std::size_t size : {2 * kMiB + 1, kBlock + 3, 4096UL, 65UL, 7UL, 1UL, 0UL}) {
    for (const std::size_t offset : {0UL, 4093UL, expected.size() - size}) {
      const Bytes part = Bytes(expected).subspan(offset, size);
      fill(part, size + offset);
      ok(connection.put(offset, part));
      Buffer back(size);
      ok(connection.get(offset, back));
      ASSERT_TRUE(same_bytes(back, part)) << "at " << offset;
    }
  }
  EXPECT_TRUE(same_bytes(contents(segment), expected));
}

TEST_P(Segments, TakePutsWhileTheirOwnerIsBusyElsewhere) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  const auto busy = segment.start([](LocalSegment& own) {
    const auto mapping = ok(own.map());
    return eventually([&] { return mapping.load(0) != 0; });
  });
  ok(connection.put(0, pattern(8, 1)));
  EXPECT_TRUE(busy.get());
}

TEST_P(Segments, CountTheirConnections) {
  const auto segment = offer(near);
  EXPECT_EQ(segment.connections(), 0U);
  auto first = connect_to(far);
  const auto second = connect_to(far);
  EXPECT_TRUE(eventually([&] { return segment.connections() == 2; }));
  first.reset();
  EXPECT_TRUE(eventually([&] { return segment.connections() == 1; }));
  second.call([](RemoteSegment& own) { own.disconnect(); });
  EXPECT_TRUE(eventually([&] { return segment.connections() == 0; }));
}

TEST_P(Segments, WithdrawnQuietlyKeepTheirConnectionsAndCanReturn) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  withdraw(segment, Withdraw::quietly);
  EXPECT_FAILS(try_connect(near), Errc::not_found);
  EXPECT_FAILS(connection.events().wait(kMoment), Errc::timed_out);
  ok(connection.put(0, pattern(kBlock, 1)));
  segment.call([](LocalSegment& own) { ok(own.export_on()); });
  EXPECT_TRUE(has_pattern(contents(connect_to(near)), 1));
}

TEST_P(Segments, WithdrawnWithNoticeTellTheirImportersAndKeepWorking) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  withdraw(segment, Withdraw::notify);
  EXPECT_EQ(next_event(connection), (Event{EventKind::withdrawn, kFar}));
  EXPECT_FAILS(try_connect(near), Errc::not_found);
  ok(connection.put(0, pattern(kBlock, 1)));
  EXPECT_TRUE(has_pattern(contents(segment), 1));
}

TEST_P(Segments, WithdrawnByForceCutTheirImportersOff) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  withdraw(segment, Withdraw::force);
  EXPECT_EQ(next_event(connection), (Event{EventKind::disconnected, kFar}));
  EXPECT_FAILS(connection.put(0, pattern(kBlock, 1)), Errc::closed);
  EXPECT_FAILS(try_connect(near), Errc::not_found);
  segment.call(
      [](LocalSegment& own) { EXPECT_TRUE(eventually([&] { return own.connections() == 0; })); });
  EXPECT_TRUE(all_zero(contents(segment)));
}

TEST_P(Segments, RemovedUnderTheirImportersFreeTheirIdAtOnce) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  segment.call([](LocalSegment& own) { own.remove(); });
  EXPECT_FAILS(try_connect(near), Errc::not_found);
  const auto successor = offer(far);
  EXPECT_EQ(next_event(connection), (Event{EventKind::disconnected, kFar}));
  EXPECT_FAILS(connection.put(0, pattern(kBlock, 1)), Errc::closed);
  EXPECT_TRUE(all_zero(contents(successor)));
}

TEST_P(Segments, RefuseUseAfterRemovalAndCanBeRemovedTwice) {
  auto segment = offer(near);
  segment.remove();
  const auto successor = offer(near);
  segment.remove();
  EXPECT_FAILS(segment.export_on(), Errc::invalid_state);
  EXPECT_FAILS(segment.map(), Errc::invalid_state);
  EXPECT_OK(try_connect(far));
}

TEST_P(Segments, CannotBeUsedThroughAConnectionThatLetGo) {
  const auto segment = offer(far);
  auto connection = connect_to(near);
  connection.disconnect();
  Buffer bytes = pattern(8, 1);
  EXPECT_FAILS(connection.put(0, bytes), Errc::cancelled);
  EXPECT_FAILS(connection.get(0, bytes), Errc::cancelled);
  EXPECT_TRUE(all_zero(contents(segment)));
}

TEST_P(SegmentsOnTwoFabrics, AreExportedAdapterByAdapter) {
  NEEDS_TWO_FABRICS();
  auto segment = ok(LocalSegment::create(near, kSegment, kBlock));
  ok(segment.export_on(kSecondAdapter));
  EXPECT_FAILS(try_connect(far), Errc::not_found);
  EXPECT_OK(try_connect(far, kNear, kSecondAdapter));
  ok(segment.export_on());
  ok(segment.withdraw(Withdraw::quietly, kSecondAdapter));
  EXPECT_OK(try_connect(far));
  EXPECT_FAILS(try_connect(far, kNear, kSecondAdapter), Errc::not_found);
}

TEST_P(SegmentsOnTwoFabrics, AreOneMemoryAndAreCutOffAdapterByAdapter) {
  NEEDS_TWO_FABRICS();
  const auto segment = offer(far);
  const auto first = connect_to(near);
  const auto second = connect_to(near, kFar, kSecondAdapter);
  EXPECT_EQ(second.adapter(), kSecondAdapter);
  ok(second.put(0, pattern(kBlock, 1)));
  withdraw(segment, Withdraw::force, kSecondAdapter);
  EXPECT_EQ(next_event(second), (Event{EventKind::disconnected, kFar, kSecondAdapter}));
  EXPECT_FAILS(first.events().wait(kMoment), Errc::timed_out);
  EXPECT_TRUE(has_pattern(contents(first), 1));
}

}  // namespace
}  // namespace porpoise::test
