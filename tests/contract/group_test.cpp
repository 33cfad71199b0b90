// Multicast groups.
#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

CONTRACT_SUITE(Groups, {.nodes = 3});

RemoteSegment join(const Session& session, std::size_t size = kBlock, GroupOptions options = {}) {
  return ok(RemoteSegment::join_group(session, kGroup, size, options));
}

Remote<RemoteSegment> join(const Remote<Session>& session, std::size_t size = kBlock,
                           GroupOptions options = {}) {
  return session.make([](const Session& own, auto... rest) { return join(own, rest...); }, size,
                      options);
}

TEST_P(Groups, AreRefusedOnlyOnEthernet) {
  const auto member = RemoteSegment::join_group(near, kGroup, kBlock);
  if (is_on_eth()) {
    EXPECT_FAILS(member, Errc::not_supported);
  } else {
    EXPECT_OK(member);
  }
}

TEST_P(Groups, StartZeroedOnTheLowestNode) {
  NEEDS_GROUPS();
  join(far).call([](RemoteSegment& member) {
    EXPECT_EQ(member.node(), kNear);
    EXPECT_EQ(text(member.id()), text(kGroup));
    EXPECT_TRUE(same_bytes(contents(member), Buffer(kBlock)));
  });
}

TEST_P(Groups, CarryOneStoreToEveryMember) {
  NEEDS_MAPPING();
  const std::array members{join(far), join(cluster.start(cluster.last_node()))};
  const auto own = join(near);
  const auto mapping = ok(own.map());
  fill(mapping.bytes(), 1);
  mapping.store_barrier();
  for (const auto& member : members) {
    member.call([](RemoteSegment& group) { EXPECT_TRUE(has_pattern(ok(group.map()).bytes(), 1)); });
  }
}

TEST_P(Groups, LiveOnTheHomeThatTheirMembersChoose) {
  NEEDS_GROUPS();
  const auto own = join(near, kBlock, {.home = cluster.last_node()});
  EXPECT_EQ(own.node(), cluster.last_node());
  ok(own.put(0, pattern(kBlock, 1)));
  EXPECT_TRUE(has_pattern(contents(join(far, kBlock, {.home = cluster.last_node()})), 1));
}

TEST_P(Groups, AreApartFromEachOtherAndFromSegments) {
  NEEDS_GROUPS();
  const auto own = join(near);
  ok(own.put(0, pattern(kBlock, 1)));
  EXPECT_TRUE(all_zero(contents(ok(RemoteSegment::join_group(near, GroupId{1}, kBlock)))));
  EXPECT_FAILS(RemoteSegment::connect(near, kNear, own.id()), Errc::not_found);
  EXPECT_OK(LocalSegment::create(near, own.id(), kBlock));
}

TEST_P(Groups, AdmitLaterMembersOfNoLargerSize) {
  NEEDS_GROUPS();
  EXPECT_FAILS(RemoteSegment::join_group(near, kGroup, 0), Errc::not_found, text(kGroup));
  const auto first = join(far);
  EXPECT_EQ(join(near, 0).size(), kBlock);
  EXPECT_GE(join(near, 100).size(), 100U);
  EXPECT_FAILS(RemoteSegment::join_group(near, kGroup, 2 * kBlock), Errc::out_of_range);
}

TEST_P(Groups, OutliveTheirFirstMemberAndEndWithTheirLast) {
  NEEDS_GROUPS();
  const auto first = join(far);
  auto last = join(near);
  ok(last.put(0, pattern(kBlock, 1)));
  far.peer().kill();
  EXPECT_TRUE(has_pattern(contents(join(cluster.start(cluster.last_node()), 0)), 1));
  last.disconnect();
  ASSERT_TRUE(eventually([&] { return !RemoteSegment::join_group(near, kGroup, 0); }));
  EXPECT_TRUE(all_zero(contents(join(near))));
}

}  // namespace
}  // namespace porpoise::test
