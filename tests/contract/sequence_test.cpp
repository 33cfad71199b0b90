// What transfers and sequences report while a link fails and returns.
#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

struct Sequences : Contract {
  Sequences() : Contract({.fabrics = 2}) {}

  Remote<LocalSegment> segment = offer(far);
  RemoteSegment connection = connect_to(near);
  Sequence sequence = ok(Sequence::create(connection));
};
ON_EVERY_FABRIC(Sequences);

TEST_P(Sequences, VouchForStoresThatHaveLanded) {
  NEEDS_MAPPING();
  const auto mapping = ok(connection.map());
  fill(mapping.bytes(), 1);
  EXPECT_EQ(sequence.check(), SequenceStatus::ok);
  EXPECT_TRUE(has_pattern(contents(segment), 1));
}

TEST_P(Sequences, ReportALinkThatIsDownAtEitherEndUntilStartedAgain) {
  for (const NodeId end : {kNear, kFar}) {
    SCOPED_TRACE(end);
    cluster.link_down(end);
    EXPECT_EQ(sequence.check(), SequenceStatus::link_down);
    EXPECT_EQ(sequence.start(), SequenceStatus::link_down);
    cluster.link_up(end);
    EXPECT_EQ(sequence.check(), SequenceStatus::retry);
    EXPECT_EQ(sequence.start(), SequenceStatus::ok);
    EXPECT_EQ(sequence.check(), SequenceStatus::ok);
  }
}

TEST_P(Sequences, NoticeAFailureThatIsOverEachForItself) {
  auto other = ok(Sequence::create(connection));
  cluster.link_down(kFar);
  cluster.link_up(kFar);
  EXPECT_EQ(other.start(), SequenceStatus::ok);
  EXPECT_EQ(sequence.check(), SequenceStatus::retry);
  EXPECT_EQ(other.check(), SequenceStatus::ok);
}

TEST_P(Sequences, IgnoreTheLinksOfOtherFabrics) {
  NEEDS_TWO_FABRICS();
  cluster.link_down(kFar, kSecondAdapter);
  EXPECT_EQ(sequence.check(), SequenceStatus::ok);
  EXPECT_OK(connection.put(0, pattern(8, 1)));
}

TEST_P(Sequences, ReportARemovedSegmentForGood) {
  segment.reset();
  EXPECT_EQ(next_event(connection).kind, EventKind::disconnected);
  EXPECT_EQ(sequence.check(), SequenceStatus::disconnected);
  EXPECT_EQ(sequence.start(), SequenceStatus::disconnected);
}

TEST_P(Sequences, ReportTheirOwnDisconnection) {
  connection.disconnect();
  EXPECT_EQ(sequence.check(), SequenceStatus::disconnected);
}

TEST_P(Sequences, LetAMappingBeUsedAgainOnceTheLinkIsBack) {
  NEEDS_MAPPING();
  const auto mapping = ok(connection.map());
  cluster.link_down(kFar);
  fill(mapping.bytes(), 1);
  EXPECT_EQ(sequence.check(), SequenceStatus::link_down);
  cluster.link_up(kFar);
  ASSERT_TRUE(eventually([&] { return sequence.start() == SequenceStatus::ok; }));
  fill(mapping.bytes(), 2);
  EXPECT_EQ(sequence.check(), SequenceStatus::ok);
  EXPECT_TRUE(has_pattern(contents(segment), 2));
}

CONTRACT_SUITE(LinksThatAreDown);

TEST_P(LinksThatAreDown, FailCopiesButKeepTheConnection) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  Buffer bytes = pattern(kBlock, 1);
  cluster.link_down(kFar);
  EXPECT_FAILS(connection.put(0, bytes), Errc::link_down, "link");
  EXPECT_FAILS(connection.get(0, bytes), Errc::link_down, "link");
  cluster.link_up(kFar);
  ok(connection.put(0, pattern(kBlock, 2)));
  EXPECT_TRUE(has_pattern(contents(segment), 2));
}

TEST_P(LinksThatAreDown, TakeNoNewConnectionOfAnyKind) {
  const auto segment = offer(far);
  const auto interrupt = make_interrupt(far);
  const auto listener = make_listener(far);
  cluster.link_down(kNear);
  EXPECT_FAILS(try_connect(near), Errc::link_down, "link");
  EXPECT_FAILS(RemoteInterrupt::connect(near, kFar, kInterrupt), Errc::link_down);
  EXPECT_FAILS(Channel::connect(near, kFar, kPort, {.failover = false}), Errc::link_down);
  EXPECT_FAILS(RemoteSegment::join_group(near, kGroup, kBlock, {.home = kFar}), Errc::link_down);
  cluster.link_up(kNear);
  EXPECT_OK(try_connect(near));
}

}  // namespace
}  // namespace porpoise::test
