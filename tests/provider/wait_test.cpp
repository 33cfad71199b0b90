// Blocking waits, counters and threads.
#include "tests/provider/station.hpp"

namespace porpoise::test {
namespace {

constexpr int kLongWait = static_cast<int>(kPatience.count());
constexpr std::size_t kThreadedMessages = 600;

struct FiWaits : Provider, Pair {
  FiWaits()
      : Pair({.wait = FI_WAIT_FD, .counted = FI_SEND}, {.wait = FI_WAIT_FD, .counted = FI_RECV}) {}
};

std::uintptr_t sleep_for_completion(const Station& station) {
  Done entry{};
  must_work(fi_cq_sread(station.cq.get(), &entry, 1, nullptr, kLongWait) - 1);
  return entry.id();
}

TEST_F(FiWaits, EndAtTheirTimeout) {
  Done entry{};
  EXPECT_GE(time_of([&] {
              EXPECT_EQ(fi_cq_sread(far.cq.get(), &entry, 1, nullptr, 20), -FI_EAGAIN);
              EXPECT_EQ(fi_cntr_wait(far.counter.get(), 1, 20), -FI_ETIMEDOUT);
            }),
            40ms);
}

TEST_F(FiWaits, ASleeperIsWokenByANewPeerAndByAKnownOne) {
  for (const std::uintptr_t context : {1UL, 2UL}) {
    far.receive({}, 1, id(context));
    const auto sleeper = asleep_in([&] { EXPECT_EQ(sleep_for_completion(far), context); });
    near.send({}, 1);
    near.next();
  }
}

TEST_F(FiWaits, BothEndsOfALongTransferMaySleep) {
  const Buffer message = pattern(20 * kMiB, 1);
  Buffer buffer(message.size());
  auto sender = asleep_in([&] { EXPECT_EQ(sleep_for_completion(near), 1U); });
  near.send(message, 1, id(1));
  far.receive(buffer, 1, id(2));
  // The sender so runs out of room again and again.
  for (Done entry{}; fi_cq_read(far.cq.get(), &entry, 1) != 1;) {
    std::this_thread::sleep_for(200us);
  }
  sender.join();
  EXPECT_TRUE(same_bytes(buffer, message));
}

TEST_F(FiWaits, ASignalEndsEveryWait) {
  const auto wait = [&] {
    Done entry{};
    EXPECT_EQ(fi_cq_sread(far.cq.get(), &entry, 1, nullptr, -1), -FI_EAGAIN);
  };
  const auto first = asleep_in(wait);
  const auto second = asleep_in(wait);
  must_work(fi_cq_signal(far.cq.get()));
}

TEST_F(FiWaits, EachSleeperOnACounterWakesAtItsOwnThreshold) {
  auto low = asleep_in([&] { must_work(fi_cntr_wait(far.counter.get(), 1, kLongWait)); });
  auto high = asleep_in([&] { must_work(fi_cntr_wait(far.counter.get(), 3, kLongWait)); });
  far.receive({}, 1);
  near.send({}, 1);
  must_work(fi_cntr_wait(near.counter.get(), 1, kLongWait));
  low.join();
  must_work(fi_cntr_add(far.counter.get(), 2));
}

TEST_F(FiWaits, AFailureEndsAWaitOnACounter) {
  far.receive({}, 1, id(1));
  const auto sleeper =
      asleep_in([&] { EXPECT_EQ(fi_cntr_wait(far.counter.get(), 1, kLongWait), -FI_EAVAIL); });
  must_work(fi_cancel(&far.ep->fid, id(1)));
}

TEST_F(FiWaits, ADescriptorTurnsReadableAndComesToRestAgain) {
  int descriptor = -1;
  fid* queue = &far.cq->fid;
  must_work(fi_control(queue, FI_GETWAIT, &descriptor));
  const auto may_sleep = [&] { return fi_trywait(far.fabric.get(), &queue, 1) == 0; };
  for (int round = 0; round < 3; ++round) {
    far.receive({}, 1);
    EXPECT_TRUE(settles(may_sleep, descriptor));
    near.send({}, 1);
    near.next();
    EXPECT_TRUE(readable(descriptor, kPatience));
    EXPECT_FALSE(may_sleep());
    far.next();
  }
}

TEST_F(FiWaits, SelectiveCompletionReportsOnlyWhatAsksOrFails) {
  Station quiet(kNear, {.bind_flags = FI_SELECTIVE_COMPLETION, .counted = FI_SEND | FI_WRITE});
  quiet.learn(far.name());
  quiet.send({}, 1, id(1));
  const fi_msg_tagged call{nullptr, nullptr, 0, 0, 1, 0, id(2), 0};
  must_work(fi_tsendmsg(quiet.ep.get(), &call, FI_COMPLETION));
  must_work(fi_write(quiet.ep.get(), nullptr, 0, nullptr, 0, 0, 1, id(3)));
  EXPECT_EQ(quiet.next({&far}).id(), 2U);
  EXPECT_EQ(quiet.next({&far}).id(), 3U);
  EXPECT_EQ(fi_cntr_read(quiet.counter.get()), 2U);
}

/// Four threads each start an operation, and then sleep for whichever completion comes.
void in_four_threads(const Station& station, const std::function<void(std::size_t)>& start,
                     const std::function<void(const Done&)>& check) {
  std::vector<std::jthread> threads;
  for (std::size_t first = 0; first < 4; ++first) {
    threads.push_back(in_background([&, first] {
      for (std::size_t index = first; index < kThreadedMessages; index += 4) {
        start(index);
        Done entry{};
        ASSERT_LT(time_of([&] { fi_cq_sread(station.cq.get(), &entry, 1, nullptr, kLongWait); }),
                  kPatience);
        check(entry);
      }
    }));
  }
}

TEST_F(FiWaits, ThreadsShareAnEndpointAndItsQueue) {
  const Buffer all = pattern(101 * kThreadedMessages, 1);
  std::vector<Buffer> buffers(kThreadedMessages, Buffer(all.size()));
  const auto senders = in_background([&] {
    in_four_threads(
        near,
        [&](std::size_t index) { near.send(std::span(all).subspan(index, 100 * index), index); },
        [](const Done& sent) { EXPECT_EQ(sent.flags, FI_TAGGED | FI_SEND); });
  });
  in_four_threads(
      far, [&](std::size_t index) { far.receive(buffers[index], 0, id(index), ~0UL); },
      [&](const Done& got) {
        EXPECT_EQ(std::tuple(got.flags, got.len), std::tuple(FI_TAGGED | FI_RECV, 100 * got.tag));
        EXPECT_TRUE(has_pattern(std::span(buffers[got.id()]).first(got.len), 1, got.tag));
      });
}

}  // namespace
}  // namespace porpoise::test
