// Wait sets.
#include <sys/eventfd.h>

#include <set>

#include "tests/contract/contract.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

using Key = WaitSet::Key;
using Keys = std::set<Key>;
using Channels = std::vector<Channel>;

struct WaitSets : Contract {
  WaitSets() : Contract({.fabrics = 2}) {}

  // Opens `count` channels, and adds each under its index.
  void populate(std::size_t count) {
    auto listener = ok(Listener::create(near, kPort));
    // A call for each, so that the peer's time limit does not have to cover them all.
    for (Key key = 0; key < count; ++key) {
      far.call(
          [](Session& session, Channels& all) {
            all.push_back(ok(Channel::connect(session, kNear, kPort, {.max_message = 256})));
          },
          theirs);
      ok(set.add(key, ours.emplace_back(ok(listener.accept(kPatience)))));
    }
  }

  void poke(Key key) {
    theirs.call([](Channels& all, Key which) { ok(all.at(which).send(pattern(8, which))); }, key);
  }

  void take(Key key) {
    EXPECT_TRUE(same_bytes(ok(receive(ours.at(key), kNoWait)), pattern(8, key)));
  }

  Keys ready(std::size_t room = 16) {
    std::vector<Key> keys(room);
    keys.resize(ok(set.wait(keys, kPatience)));
    Keys distinct(keys.begin(), keys.end());
    EXPECT_EQ(distinct.size(), keys.size());
    return distinct;
  }

  testing::AssertionResult stays_quiet() {
    Key key = 0;
    return fails(set.wait({&key, 1}, kMoment), Errc::timed_out);
  }

  Remote<Channels> theirs = far.peer().make([] { return Channels(); });
  Channels ours;
  WaitSet set = ok(WaitSet::create(near));
};
ON_EVERY_FABRIC(WaitSets);

TEST_P(WaitSets, ReportAMemberForAsLongAsItIsReady) {
  EXPECT_TRUE(stays_quiet());
  populate(3);
  EXPECT_TRUE(stays_quiet());
  poke(1);
  poke(1);
  for (int left = 2; left > 0; --left) {
    EXPECT_EQ(ready(), Keys{1});
    EXPECT_EQ(ready(), Keys{1});
    take(1);
  }
  EXPECT_TRUE(stays_quiet());
}

TEST_P(WaitSets, FindTheFewActiveAmongHundreds) {
  populate(200);
  for (Key round = 0; round < 40; ++round) {
    Keys active{round * 37 % 200, round * 91 % 200, 199};
    for (const Key key : active) {
      poke(key);
    }
    while (!active.empty()) {
      for (const Key key : ready()) {
        ASSERT_EQ(active.erase(key), 1U) << key;
        take(key);
      }
    }
  }
  EXPECT_TRUE(stays_quiet());
}

TEST_P(WaitSets, TakeTurnsWhenMoreAreReadyThanFit) {
  populate(9);
  for (Key key = 0; key < 9; ++key) {
    poke(key);
  }
  ASSERT_TRUE(eventually([&] { return ready().size() == 9; }));
  Keys seen;
  for (int call = 0; call < 3; ++call) {
    seen.merge(ready(3));
  }
  EXPECT_EQ(seen.size(), 9U);
}

TEST_P(WaitSets, NoticeANewlyReadyMemberBesideOneThatAlwaysIs) {
  populate(2);
  EXPECT_TRUE(stays_quiet());
  poke(0);
  EXPECT_EQ(ready(1), Keys{0});
  poke(1);
  EXPECT_TRUE(eventually([&] { return ready(1) == Keys{1}; }));
}

TEST_P(WaitSets, WakeASleeperForAMessageEvenOnANewPath) {
  NEEDS_TWO_FABRICS();
  populate(3);
  for (const bool moved : {false, true}) {
    if (moved) {
      ok(ours[2].resume(kSecondAdapter));
    }
    const auto sleeper = asleep_in([&] {
      EXPECT_EQ(ready(), Keys{2});
      take(2);
    });
    poke(2);
  }
}

TEST_P(WaitSets, ReportRoomToSend) {
  auto ends = open_channel(near, far, {.max_message = 256});
  ok(set.add(1, ends.near, Ready::writable));
  ok(set.add(2, ends.near, Ready::readable));
  EXPECT_EQ(ready(), Keys{1});
  const auto count = send_until_full(ends.near, 256);
  EXPECT_TRUE(stays_quiet());
  const auto sleeper = asleep_in([&] { EXPECT_EQ(ready(), Keys{1}); });
  drain(ends.far, 256, count);
}

TEST_P(WaitSets, ReportAPeersEndAndItsDeath) {
  populate(2);
  theirs.call([](Channels& all) { ok(all[0].close()); });
  EXPECT_EQ(ready(), Keys{0});
  ok(set.remove(0));
  const auto sleeper = asleep_in([&] { EXPECT_EQ(ready(), Keys{1}); });
  far.peer().kill();
}

TEST_P(WaitSets, ForgetMembersThatAreRemovedClosedOrDestroyed) {
  populate(3);
  for (Key key = 0; key < 3; ++key) {
    poke(key);
  }
  ok(set.remove(0));
  ok(ours[1].close());
  ours.pop_back();
  EXPECT_TRUE(stays_quiet());
  ok(set.add(2, ours[0]));
  EXPECT_EQ(ready(), Keys{2});
}

TEST_P(WaitSets, RefuseATakenKeyAnUnknownOneAndAMemberOfAnotherSet) {
  populate(1);
  EXPECT_FAILS(set.add(0, ours[0], Ready::writable), Errc::id_in_use);
  EXPECT_FAILS(set.remove(5), Errc::not_found);
  EXPECT_FAILS(set.add(5, -1), Errc::invalid_argument);
  EXPECT_FAILS(set.wait({}, kNoWait), Errc::invalid_argument);
  auto other = ok(WaitSet::create(near));
  EXPECT_FAILS(other.add(0, ours[0]), Errc::invalid_state);
  set = ok(WaitSet::create(near));
  EXPECT_OK(other.add(0, ours[0]));
}

TEST_P(WaitSets, WatchAnyDescriptorBesideBusyChannels) {
  populate(1);
  const os::Fd bell(checked(::eventfd(0, EFD_CLOEXEC), "eventfd"));
  ok(set.add(7, bell.get()));
  {
    const auto sleeper = asleep_in([&] { EXPECT_EQ(ready(), Keys{7}); });
    checked(::eventfd_write(bell.get(), 1), "eventfd_write");
  }
  poke(0);
  Keys seen;
  EXPECT_TRUE(eventually([&] {
    seen.merge(ready());
    return seen == Keys{0, 7};
  }));
  take(0);
  ok(set.remove(7));
  EXPECT_TRUE(stays_quiet());
}

TEST_P(WaitSets, EndTheCurrentOrNextWaitOnceWhenWoken) {
  set.wake();
  EXPECT_EQ(ready(), Keys{});
  EXPECT_TRUE(stays_quiet());
  const auto sleeper = asleep_in([&] { EXPECT_EQ(ready(), Keys{}); });
  set.wake();
}

TEST_P(WaitSets, CanBeArmedAndPolled) {
  populate(3);
  for (Key key = 0; key < 3; ++key) {
    ASSERT_TRUE(settles([&] { return set.arm(); }, set.descriptor()));
    poke(key);
    EXPECT_TRUE(readable(set.descriptor(), kPatience));
    EXPECT_TRUE(eventually([&] { return !set.arm(); }));
    EXPECT_EQ(ready(), Keys{key});
    take(key);
  }
}

TEST_P(WaitSets, ReportAFullChannelOnceItIsShutDown) {
  auto ends = open_channel(near, far);
  send_until_full(ends.near, 1000);
  ok(set.add(1, ends.near, Ready::writable));
  ok(ends.near.shutdown());
  EXPECT_EQ(ready(), Keys{1});
}

}  // namespace
}  // namespace porpoise::test
