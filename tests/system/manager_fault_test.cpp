// Node managers that die, stop or return while programs run.
#include "tests/system/workload.hpp"

namespace porpoise::test {
namespace {

// This process uses what a peer on the far node offers.
struct ManagerFaults : testing::Test, TwoNodes {
  ManagerFaults() { uses.exercise(1); }

  void kill_both_managers() {
    cluster.kill_manager(kNear);
    cluster.kill_manager(kFar);
  }

  Remote<Offerings> offerings = Offerings::on(far);
  Uses uses{near, kFar};
};

struct EitherManager : ManagerFaults, testing::WithParamInterface<NodeId> {};
INSTANTIATE_TEST_SUITE_P(ManagerFaults, EitherManager, testing::Values(kNear, kFar),
                         [](const auto& which) { return which.param == kNear ? "own" : "remote"; });

TEST_P(EitherManager, KilledInMidTrafficIsAnEventWithinASecondAndBreaksNothing) {
  const Event lost{EventKind::manager_lost, GetParam()};
  const auto channel = expect_exercised(offerings, 1);
  const auto echo = Echo::on(channel);
  Traffic traffic(uses.channel);
  const auto sequence = ok(Sequence::create(uses.segment));
  cluster.kill_manager(GetParam());
  const auto killed = Clock::now();
  EXPECT_EQ(next_event(near), lost);
  EXPECT_EQ(next_event(far), lost);
  EXPECT_LT(Clock::now() - killed, kNotice);
  EXPECT_TRUE(traffic.flows());
  EXPECT_OK(traffic.finish());
  EXPECT_EQ(sequence.check(), SequenceStatus::ok);
  EXPECT_FAILS(uses.segment.events().wait(kNoWait), Errc::timed_out);
}

TEST_P(EitherManager, WhenDeadIsNamedByNewConnections) {
  cluster.kill_manager(GetParam());
  const Errc code = GetParam() == kNear ? Errc::no_node_manager : Errc::node_unreachable;
  EXPECT_FAILS(try_connect(near), code, "node " + text(GetParam()));
  EXPECT_FAILS(Channel::connect(near, kFar, kPort), code);
  EXPECT_FAILS(Session::open({.node = GetParam(), .runtime_dir = cluster.runtime_dir()}),
               Errc::no_node_manager, "porpoise local up");
}

TEST_P(EitherManager, OnceRestartedServesNewcomersWhatWasOnOffer) {
  expect_exercised(offerings, 1);
  cluster.kill_manager(GetParam());
  cluster.up();
  for (const auto kind : {EventKind::manager_lost, EventKind::manager_back}) {
    EXPECT_EQ(next_event(far), (Event{kind, GetParam()}));
  }
  EXPECT_GE(cluster.status(kFar).memory_bytes, 4 * kBlock);
  const auto newcomer = cluster.open(kNear);
  EXPECT_TRUE(
      has_pattern(contents(ok(RemoteSegment::join_group(newcomer, kGroup, 0, {.home = kFar}))), 1));
  Uses fresh(newcomer, kFar);
  fresh.exercise(2);
  expect_exercised(offerings, 2);
  EXPECT_FAILS(LocalSegment::create(cluster.open(kFar), kSegment, 1), Errc::id_in_use);
}

TEST_P(EitherManager, WhenStoppedFailsRequestsAfterFiveSecondsAndNothingElse) {
  const Errc code = GetParam() == kNear ? Errc::no_node_manager : Errc::node_unreachable;
  {
    const Stopped stopped(cluster.status(GetParam()).pid);
    const auto waited = time_of([&] { EXPECT_FAILS(try_connect(near), code); });
    EXPECT_GE(waited, 3s);
    EXPECT_LT(waited, kPatience);
    const auto channel = expect_exercised(offerings, 1);
    const auto echo = Echo::on(channel);
    EXPECT_OK(Traffic(uses.channel).finish());
    EXPECT_FAILS(near.events().wait(kNoWait), Errc::timed_out);
  }
  EXPECT_OK(try_connect(near));
  // The connection that was asked for and given up on must not linger.
  offerings.call([](Offerings& own) {
    EXPECT_TRUE(eventually([&] { return own.segment.connections() == 1; }));
  });
}

TEST_P(EitherManager, WhenStoppedBrieflyOnlyDelaysARequest) {
  std::optional<Stopped> stopped(cluster.status(GetParam()).pid);
  const auto asker = asleep_in([&] { EXPECT_OK(try_connect(near)); });
  stopped.reset();
}

TEST_F(ManagerFaults, WithBothDeadDataFlowsAndAPeersDeathIsStillReported) {
  kill_both_managers();
  const auto channel = expect_exercised(offerings, 1);
  uses.exercise(2);
  offerings.call([](Offerings& own) {
    EXPECT_EQ(ok(own.interrupt.wait(kPatience)), 1U);
    EXPECT_TRUE(has_pattern(ok(own.segment.map()).bytes(), 2));
  });
  EXPECT_TRUE(same_bytes(ok(receive(channel)), pattern(100, 2)));
  far.peer().kill();
  const auto deadline = Clock::now() + kNotice;
  EXPECT_EQ(ok(uses.segment.events().wait(deadline)), (Event{EventKind::lost, kFar}));
  EXPECT_FAILS(receive(uses.channel, deadline), Errc::peer_lost);
}

TEST_F(ManagerFaults, WhatWasRemovedMeanwhileDoesNotReturnWithTheManager) {
  kill_both_managers();
  offerings.reset();
  EXPECT_EQ(next_event(uses.segment).kind, EventKind::disconnected);
  cluster.up();
  ASSERT_TRUE(eventually([&] { return cluster.status(kFar).programs == 1; }));
  EXPECT_FAILS(try_connect(cluster.open(kNear)), Errc::not_found);
}

TEST_F(ManagerFaults, AnOwnerThatSleptThroughARestartLearnsThatItsIdWasTaken) {
  std::optional<Stopped> stopped(far.peer().pid());
  cluster.kill_manager(kFar);
  cluster.up();
  const auto usurper = offer(cluster.start(kFar), 1234);
  stopped.reset();
  offerings.call([](Offerings& own) {
    EXPECT_EQ(next_event(own.segment).kind, EventKind::connected);
    EXPECT_EQ(next_event(own.segment).kind, EventKind::lost);
  });
  offerings.reset();
  EXPECT_EQ(connect_to(near).size(), 1234U);
}

TEST_F(ManagerFaults, ListenersAndInterruptsLearnThatTheirIdWasTakenToo) {
  std::optional<Stopped> stopped(far.peer().pid());
  cluster.kill_manager(kFar);
  cluster.up();
  const auto usurper = cluster.start(kFar);
  const auto listener = make_listener(usurper);
  const auto interrupt = make_interrupt(usurper);
  stopped.reset();
  offerings.call([](Offerings& own) {
    const auto first_failure = [](const auto& wait) {
      auto outcome = verdict(wait());
      while (outcome) {
        outcome = verdict(wait());
      }
      return outcome;
    };
    EXPECT_FAILS(first_failure([&] { return own.listener.accept(kPatience); }), Errc::id_in_use);
    EXPECT_FAILS(first_failure([&] { return own.interrupt.wait(kPatience); }), Errc::id_in_use);
  });
}

TEST(ManagerRestarts, LeakNeitherMemoryNorDescriptors) {
  const TwoNodes both;
  const auto restart_under_use = [&] {
    const auto offerings = Offerings::on(both.far);
    const Uses uses(both.near, kFar);
    both.cluster.kill_manager(kFar);
    both.cluster.up();
    for (const auto kind : {EventKind::manager_lost, EventKind::manager_back}) {
      EXPECT_EQ(next_event(both.far).kind, kind);
    }
  };
  expect_no_leak(both.cluster, {both.cluster.status(kNear).pid, both.far.peer().pid(), ::getpid()},
                 restart_under_use);
}

}  // namespace
}  // namespace porpoise::test
