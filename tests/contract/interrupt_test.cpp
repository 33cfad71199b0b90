// Interrupts without data.
#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

// The receiver is here, and never spins, so that every wait takes the doorbell's path.
struct Interrupts : Contract {
  Interrupts() : Contract({}, {.max_spin = 0ns}) {}

  Mailbox<std::uint64_t> counts;
  Interrupt interrupt = ok(Interrupt::create(near, kInterrupt));
  Remote<RemoteInterrupt> sender = interrupt_sender(far);
};
ON_EVERY_FABRIC(Interrupts);

// Adds up the counts from `next` until there are at least `wanted`.
std::uint64_t collect(std::uint64_t wanted, const std::function<std::uint64_t()>& next) {
  std::uint64_t total = 0;
  while (total < wanted) {
    const std::uint64_t count = next();
    EXPECT_GT(count, 0U);
    total += count;
  }
  return total;
}

std::uint64_t collect(std::uint64_t wanted, Interrupt& interrupt) {
  return collect(wanted, [&] { return ok(interrupt.wait(kPatience)); });
}

TEST_P(Interrupts, HaveChosenOrAutomaticIds) {
  EXPECT_EQ(interrupt.id(), kInterrupt);
  EXPECT_FAILS(Interrupt::create(near, kInterrupt), Errc::id_in_use);
  auto automatic = ok(Interrupt::create(near, kAnyId));
  EXPECT_GE(automatic.id(), InterruptId{1U << 31});
  ok(ok(RemoteInterrupt::connect(near, kNear, automatic.id())).trigger());
  EXPECT_EQ(ok(automatic.wait(kPatience)), 1U);
}

TEST_P(Interrupts, TimeOutNoSoonerThanAsked) {
  EXPECT_FAILS(interrupt.wait(kNoWait), Errc::timed_out);
  EXPECT_GE(time_of([&] { EXPECT_FAILS(interrupt.wait(kMoment), Errc::timed_out); }), kMoment);
  const auto deadline = Clock::now() + kMoment;
  EXPECT_FAILS(interrupt.wait(deadline), Errc::timed_out);
  EXPECT_GE(Clock::now(), deadline);
}

TEST_P(Interrupts, CountTriggersThatCameEarlyEvenFromASenderThatLeft) {
  trigger(sender, 5);
  sender.reset();
  EXPECT_EQ(collect(5, interrupt), 5U);
  EXPECT_FAILS(interrupt.wait(kMoment), Errc::timed_out);
}

TEST_P(Interrupts, WakeASleeperEvenFromASenderThatConnectsLater) {
  for (const bool newcomer : {false, true}) {
    const auto sleeper = asleep_in([&] { EXPECT_EQ(ok(interrupt.wait(kPatience)), 1U); });
    newcomer ? trigger(interrupt_sender(far)) : trigger(sender);
  }
}

TEST_P(Interrupts, LoseNoWakeUpInPingPong) {
  static constexpr int kRounds = 2000;
  const auto theirs = make_interrupt(far);
  auto ping = ok(RemoteInterrupt::connect(near, kFar, kInterrupt));
  const auto partner = theirs.start(
      [](Interrupt& own, RemoteInterrupt& pong) {
        for (int round = 0; round < kRounds; ++round) {
          ASSERT_EQ(ok(own.wait()), 1U);
          ok(pong.trigger());
        }
      },
      sender);
  for (int round = 0; round < kRounds; ++round) {
    ok(ping.trigger());
    ASSERT_EQ(ok(interrupt.wait()), 1U);
  }
  partner.get();
}

TEST_P(Interrupts, ForgetNoTriggerOfManySenders) {
  static constexpr unsigned kSenders = 8;
  static constexpr unsigned kEach = 5000;
  const auto storm = far.start([](Session& session) {
    std::vector<std::jthread> threads;
    while (threads.size() < kSenders) {
      threads.push_back(in_background([&] {
        auto own = ok(RemoteInterrupt::connect(session, kNear, kInterrupt));
        for (unsigned count = 0; count < kEach; ++count) {
          ok(own.trigger());
        }
      }));
    }
  });
  EXPECT_EQ(collect(kSenders * kEach, interrupt), kSenders * kEach);
  storm.get();
  EXPECT_FAILS(interrupt.wait(kNoWait), Errc::timed_out);
}

TEST_P(Interrupts, ArriveBehindEarlierStores) {
  NEEDS_MAPPING();
  const auto segment = offer(near);
  const auto mapping = ok(segment.map());
  const auto connection = connect_to(far);
  for (std::uint64_t round = 0; round < 50; ++round) {
    const auto writer = connection.start(
        [](RemoteSegment& target, RemoteInterrupt& bell, std::uint64_t seed) {
          const auto window = ok(target.map());
          fill(window.bytes(), seed);
          ok(bell.trigger());
        },
        sender, round);
    ok(interrupt.wait(kPatience));
    EXPECT_TRUE(has_pattern(mapping.bytes(), round));
    writer.get();
  }
}

TEST_P(Interrupts, GoToACallbackUntilThatIsEnded) {
  trigger(sender, 2);
  ok(interrupt.on_trigger([&](std::uint64_t count) { counts.put(count); }));
  trigger(sender, 1000);
  EXPECT_EQ(collect(1002, [&] { return counts.take(); }), 1002U);
  ok(interrupt.on_trigger({}));
  trigger(sender);
  EXPECT_EQ(ok(interrupt.wait(kPatience)), 1U);
  EXPECT_TRUE(counts.empty());
}

TEST_P(Interrupts, AllowACallbackToReplaceItsOwnHandle) {
  Mailbox<bool> installed;
  ok(interrupt.on_trigger([&](std::uint64_t count) {
    installed.take();
    interrupt = ok(Interrupt::create(near, kAnyId));
    counts.put(count);
  }));
  installed.put(true);
  trigger(sender);
  EXPECT_EQ(counts.take(), 1U);
  EXPECT_OK(Interrupt::create(near, kInterrupt));
}

TEST_P(Interrupts, CanBeArmedAndPolled) {
  for (int round = 0; round < 3; ++round) {
    ASSERT_TRUE(settles([&] { return interrupt.arm(); }, interrupt.descriptor()));
    trigger(sender);
    EXPECT_TRUE(readable(interrupt.descriptor(), kPatience));
    EXPECT_TRUE(eventually([&] { return !interrupt.arm(); }));
    EXPECT_EQ(ok(interrupt.wait(kNoWait)), 1U);
  }
}

TEST_P(Interrupts, WhenRemovedCancelTheWaiterAndTellTheSenders) {
  const auto sleeper = asleep_in([&] { EXPECT_FAILS(interrupt.wait(kPatience), Errc::cancelled); });
  interrupt.remove();
  EXPECT_OK(Interrupt::create(near, kInterrupt));
  sender.call([](RemoteInterrupt& own) {
    EXPECT_TRUE(eventually([&] { return !own.trigger(); }));
    EXPECT_FAILS(own.trigger(), Errc::closed);
  });
}

TEST_P(Interrupts, KnowOfALinksChangeOnceASegmentHasReportedIt) {
  const auto segment = offer(far);
  const auto theirs =
      far.make([](Session& session) { return ok(Interrupt::create(session, kInterrupt)); });
  const auto connection = connect_to(near);
  std::vector<RemoteInterrupt> senders;
  while (senders.size() < 16) {
    senders.push_back(ok(RemoteInterrupt::connect(near, kFar, kInterrupt)));
  }
  for (const bool up : {false, true, false, true}) {
    const std::jthread admin([&] { up ? cluster.link_up(kFar) : cluster.link_down(kFar); });
    EXPECT_EQ(next_event(connection).kind, up ? EventKind::link_up : EventKind::link_down);
    for (auto each = senders.rbegin(); each != senders.rend(); ++each) {
      EXPECT_EQ(each->trigger().has_value(), up);
    }
  }
}

TEST_P(Interrupts, DeliverExactlyTheTriggersAcceptedAroundALinkFailure) {
  cluster.link_down(kNear);
  const auto accepted = sender.call([](RemoteInterrupt& own) {
    std::uint64_t count = 0;
    EXPECT_TRUE(eventually([&] { return !own.trigger().map([&] { ++count; }); }));
    EXPECT_FAILS(own.trigger(), Errc::link_down);
    return count;
  });
  cluster.link_up(kNear);
  sender.call([](RemoteInterrupt& own) {
    EXPECT_TRUE(eventually([&] { return own.trigger().has_value(); }));
  });
  EXPECT_EQ(collect(accepted + 1, interrupt), accepted + 1);
  EXPECT_FAILS(interrupt.wait(kMoment), Errc::timed_out);
}

}  // namespace
}  // namespace porpoise::test
