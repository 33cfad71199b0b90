// Every kind of event, and the three ways to get them.
#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

CONTRACT_SUITE(SegmentEvents, {.fabrics = 2});
CONTRACT_SUITE(SessionEvents);

constexpr Event kConnected{EventKind::connected, kFar};
constexpr Event kDisconnected{EventKind::disconnected, kFar};

TEST_P(SegmentEvents, TellTheOwnerWhoCameAndWentInOrder) {
  NEEDS_TWO_FABRICS();
  const auto segment = offer(near);
  EXPECT_FAILS(segment.events().wait(kNoWait), Errc::timed_out);
  ok(try_connect(far, kNear, kSecondAdapter));
  EXPECT_EQ(next_event(segment), (Event{EventKind::connected, kFar, kSecondAdapter}));
  EXPECT_EQ(next_event(segment), (Event{EventKind::disconnected, kFar, kSecondAdapter}));
  EXPECT_FAILS(segment.events().wait(kMoment), Errc::timed_out);
}

TEST_P(SegmentEvents, TellTheOwnerOfAnImportersDeath) {
  const auto segment = offer(near);
  const auto connection = connect_to(far);
  EXPECT_EQ(next_event(segment), kConnected);
  far.peer().kill();
  EXPECT_EQ(next_event(segment), (Event{EventKind::lost, kFar}));
  EXPECT_EQ(segment.connections(), 0U);
}

TEST_P(SegmentEvents, CallAnAnnouncedDeathADisconnectionOnBothSides) {
  const auto ours = offer(near);
  const auto theirs = offer(far);
  const auto inbound = connect_to(far);
  const auto outbound = connect_to(near);
  EXPECT_EQ(next_event(ours), kConnected);
  EXPECT_EQ(next_event(theirs).kind, EventKind::connected);
  far.call([](Session& session) { session.announce_exit(); });
  EXPECT_OK(outbound.put(0, pattern(8, 1)));
  far.peer().kill();
  EXPECT_EQ(next_event(ours), kDisconnected);
  EXPECT_EQ(next_event(outbound), kDisconnected);
}

TEST_P(SegmentEvents, CallItADisconnectionAlsoForWhoConnectsAfterTheAnnouncement) {
  const auto segment = offer(far);
  far.call([](Session& session) { session.announce_exit(); });
  const auto connection = connect_to(near);
  EXPECT_EQ(next_event(segment).kind, EventKind::connected);
  EXPECT_EQ(segment.call([](LocalSegment& own) { return own.connections(); }), 1U);
  far.peer().kill();
  EXPECT_EQ(next_event(connection), kDisconnected);
}

TEST_P(SegmentEvents, TellAnImporterOfTheOwnersDeath) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  far.peer().kill();
  EXPECT_EQ(next_event(connection), (Event{EventKind::lost, kFar}));
  EXPECT_FAILS(connection.put(0, pattern(8, 1)), Errc::peer_lost);
}

TEST_P(SegmentEvents, TellBothSidesAboutTheirOwnLinkOnly) {
  NEEDS_TWO_FABRICS();
  const auto segment = offer(far);
  const auto bystander = connect_to(near);
  EXPECT_EQ(next_event(segment).kind, EventKind::connected);
  const auto connection = connect_to(near, kFar, kSecondAdapter);
  EXPECT_EQ(next_event(segment).kind, EventKind::connected);
  for (const NodeId end : {kNear, kFar}) {
    cluster.link_down(end, kSecondAdapter);
    EXPECT_EQ(next_event(connection), (Event{EventKind::link_down, kFar, kSecondAdapter}));
    EXPECT_EQ(next_event(segment), (Event{EventKind::link_down, kNear, kSecondAdapter}));
    cluster.link_up(end, kSecondAdapter);
    EXPECT_EQ(next_event(connection), (Event{EventKind::link_up, kFar, kSecondAdapter}));
    EXPECT_EQ(next_event(segment), (Event{EventKind::link_up, kNear, kSecondAdapter}));
  }
  EXPECT_FAILS(bystander.events().wait(kNoWait), Errc::timed_out);
}

TEST_P(SegmentEvents, WakeASleeper) {
  const auto segment = offer(near);
  const auto sleeper = asleep_in([&] { EXPECT_EQ(next_event(segment), kConnected); });
  ok(try_connect(far));
}

TEST_P(SegmentEvents, EndWithCancelledOnRemovalOrDisconnection) {
  auto ours = offer(near);
  const auto theirs = offer(far);
  auto connection = connect_to(near);
  const std::array sleepers{
      asleep_in([&] { EXPECT_FAILS(ours.events().wait(kPatience), Errc::cancelled); }),
      asleep_in([&] { EXPECT_FAILS(connection.events().wait(kPatience), Errc::cancelled); })};
  ours.remove();
  connection.disconnect();
}

TEST_P(SegmentEvents, KeepTheirDescriptorReadableWhileAnyIsQueued) {
  const auto segment = offer(near);
  const int descriptor = ok(segment.events().descriptor());
  EXPECT_FALSE(readable(descriptor));
  ok(try_connect(far));
  for (const Event& expected : {kConnected, kDisconnected}) {
    ASSERT_TRUE(readable(descriptor, kPatience));
    EXPECT_EQ(ok(segment.events().wait(kNoWait)), expected);
  }
  EXPECT_FALSE(readable(descriptor));
}

TEST_P(SegmentEvents, GoToACallbackQueuedOnesFirstUntilThatIsEnded) {
  Mailbox<Event> seen;
  const auto segment = offer(near);
  auto connection = connect_to(far);
  ASSERT_TRUE(readable(ok(segment.events().descriptor()), kPatience));
  ok(segment.events().on_event([&, caller = std::this_thread::get_id()](const Event& event) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    seen.put(event);
  }));
  connection.reset();
  EXPECT_EQ(seen.take(), kConnected);
  EXPECT_EQ(seen.take(), kDisconnected);
  ok(segment.events().on_event({}));
  ok(try_connect(far));
  EXPECT_EQ(next_event(segment), kConnected);
  EXPECT_TRUE(seen.empty());
}

TEST_P(SegmentEvents, AllowACallbackToUseTheApiAndDestroyItsOwnHandle) {
  Mailbox<Result<>> done;
  const auto theirs = offer(far);
  std::optional segment = offer(near);
  const Events events = segment->events();
  ok(events.on_event([&](const Event& event) {
    segment.reset();
    done.put(try_connect(near, event.node));
  }));
  const auto connection = connect_to(far);
  EXPECT_OK(done.take());
  EXPECT_EQ(next_event(connection).kind, EventKind::disconnected);
}

TEST_P(SegmentEvents, DropTheOldestWhenTooManyAreUnread) {
  NEEDS_TWO_FABRICS();
  const auto segment = offer(near);
  const auto oldest = connect_to(far, kNear, kSecondAdapter);
  for (std::size_t events = 0; events < Events::kCapacity; events += 2) {
    ok(try_connect(far));
  }
  ASSERT_TRUE(eventually([&] { return segment.events().dropped() == 1; }));
  for (std::size_t index = 0; index < Events::kCapacity; ++index) {
    ASSERT_EQ(ok(segment.events().wait(kNoWait)).adapter, AdapterNo{0});
  }
  EXPECT_FAILS(segment.events().wait(kNoWait), Errc::timed_out);
}

TEST_P(SessionEvents, FollowTheManagersOfBothEndsOfAConnection) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  for (const NodeId node : {kNear, kFar}) {
    cluster.kill_manager(node);
    EXPECT_EQ(next_event(near), (Event{EventKind::manager_lost, node}));
    cluster.up();
    EXPECT_EQ(next_event(near), (Event{EventKind::manager_back, node}));
  }
  EXPECT_FAILS(connection.events().wait(kNoWait), Errc::timed_out);
}

}  // namespace
}  // namespace porpoise::test
