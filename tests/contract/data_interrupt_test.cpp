// Interrupts that carry a message.
#include <map>

#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

constexpr std::size_t kLongest = DataInterrupt::kMaxSize;

struct DataInterrupts : Contract {
  DataInterrupts() : Contract({.nodes = 3}, {.max_spin = 0ns}) {}

  void post(const Buffer& message) {
    sender.call([](RemoteDataInterrupt& own,
                   const Buffer& data) { EXPECT_EQ(ok(own.trigger(data)), Push::done); },
                message);
  }

  Buffer next(NodeId* from = nullptr) {
    Buffer buffer(kLongest);
    const auto received = ok(interrupt.wait(buffer, kPatience));
    buffer.resize(received.size);
    if (from != nullptr) {
      *from = received.from;
    }
    return buffer;
  }

  Mailbox<Buffer> messages;
  DataInterrupt interrupt = ok(DataInterrupt::create(near, kInterrupt));
  Remote<RemoteDataInterrupt> sender = data_interrupt_sender(far);
};
ON_EVERY_FABRIC(DataInterrupts);

TEST_P(DataInterrupts, HaveIdsApartFromPlainInterrupts) {
  EXPECT_EQ(interrupt.id(), kInterrupt);
  EXPECT_FAILS(DataInterrupt::create(near, kInterrupt), Errc::id_in_use);
  EXPECT_FAILS(RemoteInterrupt::connect(near, kNear, kInterrupt), Errc::not_found);
  EXPECT_OK(Interrupt::create(near, kInterrupt));
}

TEST_P(DataInterrupts, CarryAnySizeUpToTheLimit) {
  for (const std::size_t size : {0UL, 1UL, 56UL, 57UL, 100UL, kLongest - 1, kLongest}) {
    post(pattern(size, size));
    EXPECT_TRUE(same_bytes(next(), pattern(size, size)));
  }
  sender.call([](RemoteDataInterrupt& own) {
    EXPECT_FAILS(own.trigger(Buffer(kLongest + 1)), Errc::message_too_large, text(kLongest));
  });
  EXPECT_FAILS(interrupt.wait({}, kMoment), Errc::timed_out);
}

TEST_P(DataInterrupts, KeepAMessageThatDoesNotFitEvenAfterItsSenderLeft) {
  post(pattern(100, 1));
  sender.reset();
  Buffer small(99);
  EXPECT_FAILS(interrupt.wait(small, kPatience), Errc::message_too_large);
  EXPECT_TRUE(same_bytes(next(), pattern(100, 1)));
}

TEST_P(DataInterrupts, SayFullInsteadOfBlockingOrDropping) {
  const auto accepted = sender.call([](RemoteDataInterrupt& own) {
    std::uint64_t count = 0;
    while (ok(own.trigger(pattern(kLongest, count))) == Push::done) {
      ++count;
    }
    return count;
  });
  ASSERT_GT(accepted, 0U);
  for (std::uint64_t number = 0; number < accepted; ++number) {
    ASSERT_TRUE(same_bytes(next(), pattern(kLongest, number)));
  }
  EXPECT_FAILS(interrupt.wait({}, kMoment), Errc::timed_out);
  post(pattern(8, 1));
  EXPECT_TRUE(same_bytes(next(), pattern(8, 1)));
}

TEST_P(DataInterrupts, KeepTheOrderOfEachSenderAndNameItsNode) {
  static constexpr std::uint64_t kEach = 2000;
  const auto stream = [](RemoteDataInterrupt& own, NodeId node) {
    for (std::uint64_t number = 0; number < kEach; ++number) {
      const Buffer data = pattern(number % kLongest, static_cast<std::uint64_t>(node), number);
      ASSERT_TRUE(eventually([&] { return ok(own.trigger(data)) == Push::done; }));
    }
  };
  const NodeId another = cluster.last_node() != kFar ? cluster.last_node() : kNear;
  const auto other = data_interrupt_sender(cluster.start(another));
  const std::array streams{sender.start(stream, kFar), other.start(stream, another)};
  std::map<NodeId, std::uint64_t> taken;
  for (std::uint64_t count = 0; count < 2 * kEach; ++count) {
    NodeId from{};
    const Buffer data = next(&from);
    const std::uint64_t number = taken[from]++;
    ASSERT_TRUE(
        same_bytes(data, pattern(number % kLongest, static_cast<std::uint64_t>(from), number)));
  }
  for (const auto& finished : streams) {
    finished.get();
  }
}

TEST_P(DataInterrupts, WakeASleeper) {
  const auto sleeper = asleep_in([&] { EXPECT_TRUE(same_bytes(next(), pattern(8, 1))); });
  post(pattern(8, 1));
}

TEST_P(DataInterrupts, GoToACallbackUntilThatIsEnded) {
  post(pattern(10, 1));
  ok(interrupt.on_trigger([&](ConstBytes data, NodeId from) {
    EXPECT_EQ(from, kFar);
    messages.put({data.begin(), data.end()});
  }));
  post(pattern(kLongest, 2));
  EXPECT_TRUE(same_bytes(messages.take(), pattern(10, 1)));
  EXPECT_TRUE(same_bytes(messages.take(), pattern(kLongest, 2)));
  ok(interrupt.on_trigger({}));
  post(pattern(10, 3));
  EXPECT_TRUE(same_bytes(next(), pattern(10, 3)));
  EXPECT_TRUE(messages.empty());
}

TEST_P(DataInterrupts, CanBeArmedAndPolled) {
  ASSERT_TRUE(settles([&] { return interrupt.arm(); }, interrupt.descriptor()));
  post(pattern(8, 1));
  EXPECT_TRUE(readable(interrupt.descriptor(), kPatience));
  EXPECT_TRUE(eventually([&] { return !interrupt.arm(); }));
  EXPECT_TRUE(same_bytes(next(), pattern(8, 1)));
  EXPECT_TRUE(interrupt.arm());
}

TEST_P(DataInterrupts, WhenRemovedCancelTheWaiterAndTellTheSenders) {
  const auto sleeper =
      asleep_in([&] { EXPECT_FAILS(interrupt.wait({}, kPatience), Errc::cancelled); });
  interrupt.remove();
  EXPECT_OK(DataInterrupt::create(near, kInterrupt));
  sender.call([](RemoteDataInterrupt& own) {
    EXPECT_TRUE(eventually([&] { return !own.trigger({}); }));
    EXPECT_FAILS(own.trigger({}), Errc::closed);
  });
}

}  // namespace
}  // namespace porpoise::test
