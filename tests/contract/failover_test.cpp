// Channels and stripes, when one of two fabrics fails and returns.
#include "tests/contract/contract.hpp"
#include "tests/rig/traffic.hpp"

namespace porpoise::test {
namespace {

constexpr AdapterNo kFirstAdapter{0};

bool comes_to(const Channel& channel, AdapterNo adapter) {
  return eventually([&] { return channel.position().adapter == adapter; });
}

CONTRACT_SUITE(Failover, {.fabrics = 2});

TEST_P(Failover, MovesABusyChannelAndBringsItBack) {
  NEEDS_TWO_FABRICS();
  auto ends = open_channel(near, far, {.outage_limit = kPatience});
  const auto echo = Echo::on(ends.far);
  Traffic traffic(ends.near);
  for (const NodeId end : {kNear, kFar}) {
    cluster.link_down(end);
    ASSERT_TRUE(comes_to(ends.near, kSecondAdapter));
    ASSERT_TRUE(traffic.flows());
    cluster.link_up(end);
    ASSERT_TRUE(comes_to(ends.near, kFirstAdapter));
    ASSERT_TRUE(traffic.flows());
  }
  EXPECT_OK(traffic.finish());
}

TEST_P(Failover, WaitsWhileBothLinksAreDownAndTakesTheFirstToReturn) {
  NEEDS_TWO_FABRICS();
  auto ends = open_channel(near, far, {.outage_limit = kPatience});
  const auto echo = Echo::on(ends.far);
  Traffic traffic(ends.near);
  cluster.link_down(kFar, kSecondAdapter);
  cluster.link_down(kFar);
  cluster.link_up(kFar, kSecondAdapter);
  EXPECT_TRUE(comes_to(ends.near, kSecondAdapter));
  EXPECT_TRUE(traffic.flows());
  EXPECT_OK(traffic.finish());
}

TEST_P(Failover, ConnectsThroughTheOtherFabricUnlessItIsSwitchedOff) {
  NEEDS_TWO_FABRICS();
  const auto listener = make_listener(far);
  cluster.link_down(kFar);
  EXPECT_FAILS(Channel::connect(near, kFar, kPort, {.failover = false}), Errc::link_down);
  const Channel channel = ok(Channel::connect(near, kFar, kPort));
  EXPECT_EQ(channel.position().adapter, kSecondAdapter);
  cluster.link_up(kFar);
  EXPECT_TRUE(comes_to(channel, kFirstAdapter));
}

TEST_P(Failover, ComesBackToTheAdapterThatEitherEndChoseLast) {
  NEEDS_TWO_FABRICS();
  auto ends = open_channel(near, far, {.outage_limit = kPatience});
  ok(ends.far.call([](Channel& channel) { return channel.resume(kSecondAdapter); }));
  ASSERT_TRUE(comes_to(ends.near, kSecondAdapter));
  cluster.link_down(kNear, kSecondAdapter);
  ASSERT_TRUE(comes_to(ends.near, kFirstAdapter));
  cluster.link_up(kNear, kSecondAdapter);
  EXPECT_TRUE(comes_to(ends.near, kSecondAdapter));
}

TEST_P(Failover, LeavesAMappingWhereItIsAndTellsItsUser) {
  NEEDS_TWO_FABRICS();
  const auto segment = offer(far);
  const RemoteSegment remote = connect_to(near);
  cluster.link_down(kFar);
  EXPECT_EQ(next_event(remote).kind, EventKind::link_down);
  EXPECT_FAILS(remote.put(0, pattern(8, 1)), Errc::link_down);
  cluster.link_up(kFar);
  EXPECT_EQ(next_event(remote).kind, EventKind::link_up);
}

struct Stripes : Contract {
  static constexpr std::size_t kSize = 2 * kMiB;

  Stripes() : Contract({.fabrics = 2}) {}

  Stripe connect() { return ok(Stripe::connect(near, kFar, kSegment)); }

  Remote<LocalSegment> segment = offer(far, kSize);
};
ON_EVERY_FABRIC(Stripes);

TEST_P(Stripes, ShareALargeTransferEvenlyAndKeepASmallOneWhole) {
  NEEDS_TWO_FABRICS();
  Stripe stripe = connect();
  ok(stripe.put(0, pattern(kSize, 1)));
  EXPECT_TRUE(has_pattern(contents(segment), 1));
  const std::vector<std::uint64_t> shares = stripe.bytes_by_adapter();
  EXPECT_EQ(shares.at(0) + shares.at(1), kSize);
  EXPECT_LE(shares[0] - shares[1], 2 * kBlock);

  Buffer odd(kSize - 12'345);
  ok(stripe.get(12'344, odd));
  EXPECT_TRUE(has_pattern(odd, 1, 12'344));
  const std::uint64_t before = stripe.bytes_by_adapter()[1];
  ok(stripe.put(7, pattern(100, 2)));
  ok(stripe.put(kSize, {}));
  EXPECT_EQ(stripe.bytes_by_adapter()[1], before);
  EXPECT_FAILS(stripe.put(1, pattern(kSize, 3)), Errc::out_of_range);
}

TEST_P(Stripes, LoseNothingWhileALinkComesAndGoes) {
  NEEDS_TWO_FABRICS();
  Stripe stripe = connect();
  std::atomic<bool> is_done = false;
  const std::jthread flapper([&] {
    for (int flap = 0; flap < 4; ++flap) {
      cluster.link_down(kNear);
      cluster.link_up(kNear);
    }
    is_done = true;
  });
  Buffer back(kSize);
  for (std::uint64_t seed = 0; !is_done; ++seed) {
    ASSERT_TRUE(stripe.put(0, pattern(kSize, seed)).has_value());
    ASSERT_TRUE(stripe.get(0, back).has_value());
    ASSERT_TRUE(has_pattern(back, seed));
  }
}

TEST_P(Stripes, TakeInAFabricThatWasDownAndFailWhenNoneIsLeft) {
  NEEDS_TWO_FABRICS();
  const Buffer bytes = pattern(kSize, 1);
  cluster.link_down(kNear);
  Stripe stripe = connect();
  ok(stripe.put(0, bytes));
  EXPECT_EQ(stripe.bytes_by_adapter(), (std::vector<std::uint64_t>{0, kSize}));
  cluster.link_up(kNear);
  EXPECT_TRUE(
      eventually([&] { return stripe.put(0, bytes) && stripe.bytes_by_adapter()[0] != 0; }));
  cluster.link_down(kNear);
  cluster.link_down(kNear, kSecondAdapter);
  EXPECT_FAILS(stripe.put(0, bytes), Errc::link_down);
}

TEST_P(Stripes, SayThatTheSegmentIsMissingOrItsOwnerDead) {
  EXPECT_FAILS(Stripe::connect(near, kFar, SegmentId{1}), Errc::not_found);
  Stripe stripe = connect();
  far.peer().kill();
  const Buffer bytes = pattern(kSize, 1);
  EXPECT_TRUE(eventually([&]() -> bool { return fails(stripe.put(0, bytes), Errc::peer_lost); }));
}

}  // namespace
}  // namespace porpoise::test
