// Who may connect to what, between real users.
#include <sys/mman.h>

#include "tests/contract/contract.hpp"
#include "tests/rig/needs.hpp"

namespace porpoise::test {
namespace {

constexpr gid_t kTeam = 61'000;
constexpr gid_t kElsewhere = 61'999;
const User kOwner{.uid = 61'001, .gid = kTeam};
const User kTeammate{.uid = 61'002, .gid = kTeam};
const User kGuest{.uid = 61'003, .gid = kElsewhere, .groups = {kTeam}};
const User kStranger{.uid = 61'004, .gid = kElsewhere};

// Objects belong on the near node, and their users come from the far one.
struct Users : Contract {
  void SetUp() override { NEEDS_ROOT(); }

  Remote<Session> as(const User& user, NodeId node = kFar) {
    return cluster.start(node, {}, {.user = user});
  }

  Remote<LocalSegment> owned(const Permissions& permissions) {
    return offer(as(kOwner, kNear), kBlock, permissions);
  }

  Access granted(const User& user) {
    return as(user).call([](Session& session) {
      const auto connection = RemoteSegment::connect(session, kNear, kSegment);
      if (connection) {
        EXPECT_NE(connection->access(), Access::none);
        return connection->access();
      }
      EXPECT_FAILS(connection, Errc::permission_denied, text(::getuid()));
      return Access::none;
    });
  }
};
ON_EVERY_FABRIC(Users);

CONTRACT_SUITE(ReadOnlyGrants);

TEST_P(Users, AreKeptOutByDefaultUnlessTheyAreTheOwnerOrRoot) {
  const auto segment = owned({});
  EXPECT_EQ(granted(kOwner), Access::read_write);
  EXPECT_EQ(granted({.uid = 0, .gid = 0}), Access::read_write);
  EXPECT_EQ(granted(kTeammate), Access::none);
  EXPECT_EQ(granted(kStranger), Access::none);
}

TEST_P(Users, GetTheGroupsAccessByTheirPrimaryOrASupplementaryGroup) {
  const auto segment = owned({.group = Access::read_write, .others = Access::read});
  EXPECT_EQ(granted(kTeammate), Access::read_write);
  EXPECT_EQ(granted(kGuest), Access::read_write);
  EXPECT_EQ(granted(kStranger), Access::read);
}

TEST_P(Users, AreJudgedByTheFirstClassThatMatches) {
  const auto segment = owned({.owner = Access::read, .others = Access::read_write});
  EXPECT_EQ(granted(kOwner), Access::read);
  EXPECT_EQ(granted(kTeammate), Access::none);
  EXPECT_EQ(granted(kStranger), Access::read_write);
}

TEST_P(Users, CanShareWithAGroupOtherThanTheirFirst) {
  const auto segment = offer(as(kGuest, kNear), kBlock, {.group = Access::read, .group_id = kTeam});
  EXPECT_EQ(granted(kTeammate), Access::read);
  EXPECT_EQ(granted(kStranger), Access::none);
}

TEST_P(Users, CannotWriteThroughAnyMappingOfWhatTheyMayOnlyRead) {
  NEEDS_MAPPING();
  const auto segment = owned({.others = Access::read});
  fill(segment, 1);
  connect_to(as(kStranger)).call([](RemoteSegment& connection) {
    EXPECT_FAILS(connection.map(), Errc::permission_denied);
    const auto mapping = ok(connection.map({.access = Access::read}));
    EXPECT_TRUE(has_pattern(mapping.bytes(), 1));
    EXPECT_EQ(::mprotect(mapping.data(), kBlock, PROT_READ | PROT_WRITE), -1);
  });
}

TEST_P(Users, NeedReadWriteAccessForInterruptsAndChannels) {
  const Permissions permissions{.group = Access::read_write, .others = Access::read};
  const auto interrupt = ok(Interrupt::create(near, kInterrupt, permissions));
  const auto data_interrupt = ok(DataInterrupt::create(near, kInterrupt, permissions));
  const auto listener = ok(Listener::create(near, kPort, {.permissions = permissions}));
  as(kStranger).call([](Session& session) {
    EXPECT_FAILS(RemoteInterrupt::connect(session, kNear, kInterrupt), Errc::permission_denied);
    EXPECT_FAILS(RemoteDataInterrupt::connect(session, kNear, kInterrupt), Errc::permission_denied);
    EXPECT_FAILS(Channel::connect(session, kNear, kPort), Errc::permission_denied);
  });
  as({.uid = kStranger.uid, .gid = ::getegid()}).call([](Session& session) {
    EXPECT_OK(ok(RemoteInterrupt::connect(session, kNear, kInterrupt)).trigger());
    EXPECT_OK(ok(RemoteDataInterrupt::connect(session, kNear, kInterrupt)).trigger({}));
    EXPECT_OK(ok(Channel::connect(session, kNear, kPort)).send({}));
  });
}

TEST_P(Users, JoinAGroupOnTheTermsOfItsFirstMember) {
  NEEDS_GROUPS();
  const auto first = as(kOwner).make([](Session& session) {
    return ok(RemoteSegment::join_group(session, kGroup, kBlock,
                                        {.permissions = {.group = Access::read}}));
  });
  const auto join = [](Session& session) {
    return RemoteSegment::join_group(session, kGroup, kBlock,
                                     {.permissions = Permissions::everyone()})
        .map([](const RemoteSegment& member) { return member.access(); });
  };
  EXPECT_EQ(ok(as(kTeammate).call(join)), Access::read);
  EXPECT_FAILS(as(kStranger).call(join), Errc::permission_denied);
}

TEST_P(ReadOnlyGrants, AllowGetAndPullButNotPutOrPush) {
  const auto segment = offer(far, kBlock, Permissions::everyone(Access::read));
  fill(segment, 1);
  const auto connection = connect_to(near);
  EXPECT_EQ(connection.access(), Access::read);
  Buffer bytes = pattern(kBlock, 2);
  auto queue = ok(DmaQueue::create(near));
  EXPECT_FAILS(connection.put(0, bytes), Errc::permission_denied, "read");
  EXPECT_FAILS(queue.push(bytes, connection, 0), Errc::permission_denied, "read");
  ok(queue.pull(bytes, connection, 0));
  ok(queue.wait(kPatience));
  EXPECT_TRUE(has_pattern(bytes, 1));
  EXPECT_TRUE(has_pattern(contents(connection), 1));
}

}  // namespace
}  // namespace porpoise::test
