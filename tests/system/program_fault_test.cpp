// Programs that die, stop or fork while others depend on them.
#include <unistd.h>

#include <csignal>

#include "tests/rig/syscall.hpp"
#include "tests/system/workload.hpp"

namespace porpoise::test {
namespace {

struct ProgramFaults : testing::Test, TwoNodes {
  // Kills a new owner on the far node while this process stores, copies and sends to it.
  void kill_an_exporter() {
    const auto offerings = Offerings::on(cluster.start(kFar));
    Uses uses(near, kFar);
    uses.exercise(1);
    const auto channel = expect_exercised(offerings, 1);
    const auto echo = Echo::on(channel);
    Traffic traffic(uses.channel);
    const auto sequence = ok(Sequence::create(uses.segment));
    auto writer = in_background([&] {
      while (sequence.check() == SequenceStatus::ok) {
        fill(uses.mapping.bytes(), 2);
      }
      fill(uses.mapping.bytes(), 3);
    });
    offerings.peer().kill();
    const auto deadline = Clock::now() + kNotice;
    EXPECT_EQ(ok(uses.segment.events().wait(deadline)), (Event{EventKind::lost, kFar}));
    EXPECT_FAILS(traffic.finish(), Errc::peer_lost, "died");
    EXPECT_TRUE(eventually([&] { return !uses.interrupt.trigger(); }));
    EXPECT_TRUE(eventually([&] { return !uses.data_interrupt.trigger({}); }));
    writer.join();
    EXPECT_LT(Clock::now(), deadline);
    EXPECT_EQ(sequence.check(), SequenceStatus::disconnected);
    EXPECT_FAILS(uses.segment.put(0, Buffer(8)), Errc::peer_lost, "died");
    EXPECT_FAILS(uses.interrupt.trigger(), Errc::peer_lost);
    EXPECT_FAILS(uses.data_interrupt.trigger({}), Errc::peer_lost);
  }

  // Kills a new user on the far node while it stores and sends to this process.
  void kill_an_importer() {
    Offerings offerings(near);
    const auto uses = cluster.start(kFar).make([](Session& own) { return Uses(own, kNear); });
    uses.call([](Uses& own) { own.exercise(1); });
    auto channel = expect_exercised(offerings, 1);
    const auto echo = uses.make([](Uses& own) { return Echo(own.channel); });
    const auto writer = uses.start([](Uses& own) {
      while (own.interrupt.trigger()) {
        fill(own.mapping.bytes(), 2);
      }
    });
    Traffic traffic(channel);
    EXPECT_EQ(next_event(offerings.segment).kind, EventKind::connected);
    uses.peer().kill();
    const auto deadline = Clock::now() + kNotice;
    EXPECT_EQ(ok(offerings.segment.events().wait(deadline)), (Event{EventKind::lost, kFar}));
    EXPECT_FAILS(traffic.finish(), Errc::peer_lost);
    EXPECT_LT(Clock::now(), deadline);
    EXPECT_EQ(offerings.segment.connections(), 0U);
  }

  std::vector<pid_t> survivors() {
    return {cluster.status(kNear).pid, cluster.status(kFar).pid, ::getpid()};
  }
};

TEST_F(ProgramFaults, AKilledExporterIsReportedWithinASecondAndLeaksNothing) {
  expect_no_leak(cluster, survivors(), [&] { kill_an_exporter(); });
}

TEST_F(ProgramFaults, AKilledImporterIsReportedWithinASecondAndLeaksNothing) {
  expect_no_leak(cluster, survivors(), [&] { kill_an_importer(); });
}

TEST_F(ProgramFaults, TheIdsOfAKilledProgramAreFreeAtOnce) {
  for (std::uint64_t round = 0; round < 5; ++round) {
    const auto victim = Offerings::on(cluster.start(kNear));
    victim.peer().kill();
    Offerings heir(near);
    Uses uses(near, kNear);
    uses.exercise(round);
    expect_exercised(heir, round);
  }
}

TEST_F(ProgramFaults, AProgramKilledWhileItConnectsAndCreatesLeaksNothing) {
  const auto segment = offer(near);
  const auto churn = cluster.start(kFar);
  const auto forever = churn.start([](Session& session) {
    while (try_connect(session, kNear)) {
      const Offerings offerings(session);
      const Uses uses(session, kFar);
    }
  });
  for (int count = 0; count < 20; ++count) {
    next_event(segment);
  }
  churn.peer().kill();
  EXPECT_TRUE(eventually([&] { return cluster.status(kFar).memory_bytes == 0; }));
  EXPECT_TRUE(eventually([&] { return segment.connections() == 0; }));
  EXPECT_EQ(cluster.status(kFar).segments, 0U);
}

TEST_F(ProgramFaults, AStoppedProgramIsSlowNotDead) {
  const auto offerings = Offerings::on(far);
  Uses uses(near, kFar);
  std::optional<Stopped> stopped(far.peer().pid());
  EXPECT_OK(try_connect(near));
  uses.exercise(1);
  const auto count = send_until_full(uses.channel, 1000);
  EXPECT_FAILS(uses.channel.send(Buffer(1000), kNotice + 200ms), Errc::timed_out);
  EXPECT_FAILS(uses.segment.events().wait(kNoWait), Errc::timed_out);
  stopped.reset();
  drain(expect_exercised(offerings, 1), 1000, count);
}

TEST_F(ProgramFaults, AStoppedListenerTimesAClientOutAndServesTheNext) {
  const auto listener = make_listener(far);
  {
    const Stopped stopped(far.peer().pid());
    EXPECT_FAILS(Channel::connect(near, kFar, kPort), Errc::timed_out, text(kPort), "stopped");
  }
  EXPECT_OK(Channel::connect(near, kFar, kPort));
}

sigset_t only_sigcont() {
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, SIGCONT);
  return set;
}

TEST_F(ProgramFaults, AnAnnouncedExitReachesImportersThatTheOwnerHadNotYetHeardOf) {
  const auto segment = offer(far);
  far.peer().call([] {
    const sigset_t awaited = only_sigcont();
    ::pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  });
  std::ignore = far.start([](Session& session) {
    const sigset_t awaited = only_sigcont();
    int arrived = 0;
    ::sigwait(&awaited, &arrived);
    session.announce_exit();
    std::ignore = std::raise(SIGKILL);
  });
  std::vector<RemoteSegment> connections;
  {
    const Stopped stopped(far.peer().pid());
    std::generate_n(std::back_inserter(connections), 50, [&] { return connect_to(near); });
  }
  for (const RemoteSegment& connection : connections) {
    ASSERT_EQ(next_event(connection).kind, EventKind::disconnected);
  }
  far.peer().kill();
}

TEST_F(ProgramFaults, AForkedChildDoesNotHideItsParentsDeath) {
  const auto offerings = Offerings::on(far);
  Uses uses(near, kFar);
  uses.exercise(1);
  const auto channel = expect_exercised(offerings, 1);
  const pid_t child = far.peer().call([] {
    const pid_t pid = checked(::fork(), "fork");
    if (pid == 0) {
      std::this_thread::sleep_for(2 * kPatience);
      ::_exit(0);
    }
    return pid;
  });
  far.peer().kill();
  const auto event = uses.segment.events().wait(kPatience);
  EXPECT_FAILS(receive(uses.channel), Errc::peer_lost);
  EXPECT_OK(LocalSegment::create(cluster.open(kFar), kSegment, kBlock));
  EXPECT_FALSE(ends(child, 0ms));
  kill_and_wait(child);
  EXPECT_EQ(event, (Event{EventKind::lost, kFar}));
}

// Whether no handle works. GoogleTest's assertions would not reach the parent.
bool all_refuse(const Session& session, Offerings& offerings, Uses& uses) {
  const std::array results{verdict(LocalSegment::create(session, kAnyId, 1)),
                           offerings.segment.withdraw(Withdraw::force),
                           verdict(offerings.interrupt.wait()),
                           verdict(offerings.listener.accept()),
                           uses.segment.put(0, Buffer(8)),
                           uses.interrupt.trigger(),
                           uses.channel.send({}),
                           uses.channel.close(),
                           uses.queue.wait()};
  return std::all_of(results.begin(), results.end(), [](const Result<>& result) -> bool {
    return fails(result, Errc::invalid_state, {"fork"});
  });
}

TEST_F(ProgramFaults, AForkedChildCannotUseHandlesAndDestroysThemWithoutHarm) {
  std::optional session = cluster.open(kNear);
  std::optional<Offerings> ours(*session);
  const auto theirs = Offerings::on(far);
  std::optional<Uses> uses(std::in_place, *session, kFar);
  const auto their_uses = far.make([](Session& own) { return Uses(own, kNear); });

  const pid_t child = checked(::fork(), "fork");
  if (child == 0) {
    const bool refused = all_refuse(*session, *ours, *uses);
    ours->segment.remove();
    uses.reset();
    ours.reset();
    session.reset();
    ::_exit(refused ? 0 : 1);
  }
  EXPECT_EQ(wait_for_child(child), 0);

  uses->exercise(1);
  expect_exercised(theirs, 1);
  their_uses.call([](Uses& own) { own.exercise(2); });
  expect_exercised(*ours, 2);
  EXPECT_OK(try_connect(far));
}

}  // namespace
}  // namespace porpoise::test
