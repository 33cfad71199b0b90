// Channel positions, link failures, and moving a channel to another path.
#include "tests/contract/channel_fixture.hpp"
#include "tests/rig/traffic.hpp"

namespace porpoise::test {
namespace {

struct Paths : OpenChannel {
  explicit Paths(std::chrono::nanoseconds outage_limit = kPatience)
      : OpenChannel({.fabrics = 2}, {}, outage_limit) {}

  ChannelPosition their_position() {
    return theirs.call([](Channel& channel) { return channel.position(); });
  }

  Pending<Result<>> they_resume(AdapterNo adapter) {
    return theirs.start([](Channel& channel, AdapterNo to) { return channel.resume(to); }, adapter);
  }

  bool both_ends_reach(AdapterNo adapter) {
    return eventually([&] {
      const ChannelPosition here = ours.position();
      const ChannelPosition there = their_position();
      return here.adapter == adapter && there.adapter == adapter && here.epoch == there.epoch;
    });
  }
};
ON_EVERY_FABRIC(Paths);

// The first link has been down for longer than the channel rides out, and both ends know it.
struct LongOutages : Paths {
  LongOutages() : Paths(kMoment) {
    cluster.link_down(kFar);
    EXPECT_FAILS(receive(ours), Errc::link_down, "link");
    EXPECT_FAILS(receive(theirs), Errc::link_down);
  }
};
ON_EVERY_FABRIC(LongOutages);

AdapterNo adapter_for(unsigned round) { return round % 2 == 0 ? kSecondAdapter : AdapterNo{0}; }

TEST_P(Paths, StartAtZeroOnTheChosenAdapter) {
  NEEDS_TWO_FABRICS();
  const auto other = open_channel(near, far, {.adapter = kSecondAdapter});
  const ChannelPosition position = other.near.position();
  EXPECT_EQ(position.sent + position.acknowledged + position.received + position.epoch, 0U);
  EXPECT_EQ(position.adapter, kSecondAdapter);
  EXPECT_EQ(ours.position().adapter, AdapterNo{0});
}

TEST_P(Paths, CountPayloadBytesAndAcknowledgeOnlyConsumedOnes) {
  const auto count = send_until_full(ours, 100);
  EXPECT_EQ(ours.position().sent, 100 * count);
  EXPECT_EQ(ours.position().acknowledged, 0U);
  EXPECT_EQ(their_position().received, 0U);
  drain(theirs, 100, count - 1);
  EXPECT_EQ(their_position().received, 100 * (count - 1));
  EXPECT_TRUE(eventually([&] { return ours.position().acknowledged > 0; }));
  EXPECT_LE(ours.position().acknowledged, 100 * (count - 1));
}

TEST_P(Paths, KeepWhatHadArrivedWhenThePeerDiesInTheMiddleOfAMove) {
  NEEDS_TWO_FABRICS();
  for (unsigned round = 0; round < 8; ++round) {
    const auto doomed = cluster.start(kFar);
    auto ends = open_channel(near, doomed);
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
      send(ends.far, pattern(100, seed));
    }
    // On eth, what is still under way may be lost with its sender.
    const std::uint64_t sure_to_come = is_on_eth() ? 1 : 10;
    ok(ends.near.peek(kPatience));
    // The peer has accepted the move by the time that this returns, but may not have followed.
    ok(ends.near.resume(kSecondAdapter));
    doomed.peer().kill();
    std::uint64_t count = 0;
    auto next = receive(ends.near);
    for (; next; next = receive(ends.near)) {
      EXPECT_TRUE(same_bytes(*next, pattern(100, count++)));
    }
    EXPECT_FAILS(next, Errc::peer_lost);
    EXPECT_GE(count, sure_to_come);
    EXPECT_LE(count, 10U);
  }
}

TEST_P(Paths, GiveTheMemoryOfFormerOnesBack) {
  NEEDS_TWO_FABRICS();
  const std::uint64_t before = cluster.status(kNear).memory_bytes;
  for (unsigned round = 0; round < 4; ++round) {
    ok(ours.resume(adapter_for(round)));
  }
  EXPECT_TRUE(eventually([&] { return cluster.status(kNear).memory_bytes == before; }));
}

TEST_P(Paths, RecallEveryByteThatIsNotAcknowledgedEvenAfterThePeersDeath) {
  for (std::size_t offset = 0; offset < 30'000; offset += 1000) {
    ok(ours.send(pattern(1000, 1, offset), kPatience));
    if (offset < 25'000) {
      ok(receive(theirs));
    }
  }
  far.peer().kill();
  EXPECT_FAILS(receive(ours), Errc::peer_lost);
  const ChannelPosition position = ours.position();
  ASSERT_LE(position.acknowledged, 25'000U);
  for (const std::uint64_t offset : {position.acknowledged, 25'001UL, 29'999UL, 30'000UL}) {
    Buffer buffer(30'000);
    buffer.resize(ok(ours.recall(offset, buffer)));
    EXPECT_TRUE(same_bytes(buffer, pattern(30'000 - offset, 1, offset)));
  }
  Buffer few(10);
  EXPECT_EQ(ok(ours.recall(25'995, few)), 10U);
  EXPECT_TRUE(has_pattern(few, 1, 25'995));
  EXPECT_FAILS(ours.recall(0, few), Errc::out_of_range);
  EXPECT_FAILS(ours.recall(30'001, few), Errc::out_of_range);
}

TEST_P(Paths, RideOutLinkFlapsUnderTraffic) {
  const auto echo = Echo::on(theirs);
  Traffic traffic(ours);
  for (const NodeId end : {kNear, kFar, kNear, kFar}) {
    cluster.link_down(end);
    cluster.link_up(end);
    ASSERT_TRUE(traffic.flows());
  }
  EXPECT_OK(traffic.finish());
}

TEST_P(Paths, ChangeWithMessagesWaitingAndPartlyRead) {
  NEEDS_TWO_FABRICS();
  const int descriptor = ours.descriptor();
  const auto count = send_until_full(ours, 100);
  send(theirs, pattern(100, 1));
  ok(ours.peek(kPatience));
  ok(ours.consume(40));
  ok(ours.resume(kSecondAdapter));
  EXPECT_TRUE(both_ends_reach(kSecondAdapter));
  EXPECT_GT(ours.position().epoch, 0U);
  cluster.link_down(kFar);
  EXPECT_TRUE(same_bytes(ok(receive(ours)), pattern(60, 1, 40)));
  drain(theirs, 100, count);
  EXPECT_EQ(ours.descriptor(), descriptor);
  ASSERT_TRUE(settles([&] { return ours.arm(); }, descriptor));
  send(theirs, {});
  EXPECT_TRUE(readable(descriptor, kPatience));
}

TEST_P(Paths, KeepAShutdownAcrossAChange) {
  NEEDS_TWO_FABRICS();
  ok(ours.send(pattern(8, 0)));
  ok(ours.shutdown());
  ok(they_resume(kSecondAdapter).get());
  drain(theirs, 8, 1);
  EXPECT_FAILS(receive(theirs), Errc::closed);
}

TEST_P(Paths, ChangeFromEitherEndUnderTraffic) {
  NEEDS_TWO_FABRICS();
  const auto echo = Echo::on(theirs);
  Traffic traffic(ours);
  for (unsigned round = 0; round < 12; ++round) {
    const auto epoch = ours.position().epoch;
    ok(round % 3 == 0 ? ours.resume(adapter_for(round)) : they_resume(adapter_for(round)).get());
    ASSERT_TRUE(both_ends_reach(adapter_for(round)));
    EXPECT_GT(ours.position().epoch, epoch);
    ASSERT_TRUE(traffic.flows());
  }
  EXPECT_OK(traffic.finish());
}

TEST_P(Paths, ChangeFromBothEndsAtOnceUnderTraffic) {
  NEEDS_TWO_FABRICS();
  const auto echo = Echo::on(theirs);
  Traffic traffic(ours);
  for (unsigned round = 0; round < 20; ++round) {
    const auto rival = they_resume(adapter_for(round));
    EXPECT_OK(ours.resume(adapter_for(round)));
    EXPECT_OK(rival.get());
    ASSERT_TRUE(both_ends_reach(adapter_for(round)));
    ASSERT_TRUE(traffic.flows());
  }
  EXPECT_OK(traffic.finish());
}

TEST_P(Paths, ChangeAwayFromADeadLinkUnderTraffic) {
  NEEDS_TWO_FABRICS();
  const auto echo = Echo::on(theirs);
  Traffic traffic(ours);
  cluster.link_down(kFar);
  ok(ours.resume(kSecondAdapter));
  EXPECT_TRUE(traffic.flows());
  EXPECT_OK(traffic.finish());
}

TEST_P(Paths, StayAsTheyWereWhenAChangeFails) {
  NEEDS_TWO_FABRICS();
  cluster.link_down(kFar, kSecondAdapter);
  EXPECT_FAILS(ours.resume(kSecondAdapter), Errc::link_down);
  EXPECT_FAILS(ours.resume(AdapterNo{2}), Errc::no_such_adapter);
  EXPECT_EQ(ours.position().adapter, AdapterNo{0});
  EXPECT_TRUE(carries_messages());
}

TEST_P(LongOutages, MakeBothDirectionsReadyAndFailSends) {
  EXPECT_FALSE(ours.arm());
  EXPECT_FALSE(ours.arm(Ready::writable));
  EXPECT_FAILS(ours.send(pattern(8, 1), kPatience), Errc::link_down);
}

TEST_P(LongOutages, EndWhenTheLinkReturns) {
  cluster.link_up(kFar);
  EXPECT_TRUE(eventually([&]() -> bool { return fails(receive(ours, kNoWait), Errc::timed_out); }));
  EXPECT_TRUE(
      eventually([&]() -> bool { return fails(receive(theirs, kNoWait), Errc::timed_out); }));
  EXPECT_TRUE(carries_messages());
}

TEST_P(LongOutages, EndWhenTheChannelIsResumedElsewhere) {
  NEEDS_TWO_FABRICS();
  ok(ours.resume(kSecondAdapter));
  ASSERT_TRUE(both_ends_reach(kSecondAdapter));
  EXPECT_TRUE(carries_messages());
}

TEST_P(Paths, CancelSendsWhileACloseWaitsForTheLink) {
  cluster.link_down(kFar);
  const auto closer = in_background([&] { EXPECT_OK(ours.close()); });
  Result<Push> pushed;
  EXPECT_TRUE(eventually([&] { return !(pushed = ours.try_send({})); }));
  EXPECT_FAILS(pushed, Errc::cancelled);
  cluster.link_up(kFar);
}

TEST_P(Paths, NeverShowACleanEndForDataThatAnOutageCost) {
  // This channel gives up at once, which shows when the session has heard of the failure.
  auto witness = open_channel(near, far, {.outage_limit = 0ns, .failover = false});
  auto ends = open_channel(near, far, {.outage_limit = 50 * kMoment, .failover = false});
  cluster.link_down(kFar);
  EXPECT_FAILS(receive(witness.near), Errc::link_down);
  auto pushed = ends.near.try_send(pattern(8, 1));
  // On a slow machine the limit has passed already.
  const bool accepted = !fails(pushed, Errc::link_down) && ok(std::move(pushed)) == Push::done;
  const auto closing = ends.near.close();
  cluster.link_up(kFar);
  auto first = receive(ends.far);
  // The far end, too, has outwaited its limit.
  ASSERT_TRUE(eventually([&] {
    return !fails(first, Errc::link_down) || !fails(first = receive(ends.far), Errc::link_down);
  }));
  if (closing) {
    EXPECT_EQ(first.has_value(), accepted);
  } else {
    EXPECT_FAILS(closing, Errc::link_down);
    EXPECT_FAILS(first ? receive(ends.far) : first, Errc::peer_lost);
  }
}

}  // namespace
}  // namespace porpoise::test
