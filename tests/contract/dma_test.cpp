// DMA queues.
#include "tests/contract/contract.hpp"

namespace porpoise::test {
namespace {

constexpr std::size_t kLarge = 4 * kMiB + 3;

std::chrono::nanoseconds thread_cpu_time(std::jthread& thread) {
  clockid_t clock{};
  timespec used{};
  if (::pthread_getcpuclockid(thread.native_handle(), &clock) == 0) {
    ::clock_gettime(clock, &used);
  }
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

struct Dma : Contract {
  // Far more work than can be done before a test's next step: hundreds of gigabytes.
  DmaQueue endless_transfer(DmaCallback callback = {}) {
    const std::vector ranges(100'000, DmaRange{.size = kLarge});
    auto busy = ok(DmaQueue::create(near, {.depth = ranges.size() + 1}));
    ok(busy.push(memory, remote, ranges, std::move(callback)));
    return busy;
  }

  DmaCallback reporter() {
    return [this](const Result<>& result) { reports.put(result); };
  }

  Mailbox<Result<>> reports;
  Buffer memory = pattern(kLarge, 1);
  Remote<LocalSegment> segment = offer(far, kLarge);
  RemoteSegment remote = connect_to(near);
  DmaQueue queue = ok(DmaQueue::create(near));
};
ON_EVERY_FABRIC(Dma);

TEST_P(Dma, PushesAndPullsPlainMemoryOfAnySize) {
  for (const std::size_t size : {1UL, 4097UL, kBlock, kBlock + 1, kLarge - 5}) {
    const Buffer sent = pattern(size, size);
    ok(queue.push(sent, remote, 5));
    ok(queue.wait(kPatience));
    EXPECT_TRUE(same_bytes(ConstBytes(contents(segment)).subspan(5, size), sent));
    Buffer back(size);
    ok(queue.pull(back, remote, 5));
    ok(queue.wait(kPatience));
    EXPECT_TRUE(same_bytes(back, sent));
  }
}

TEST_P(Dma, PushesAndPullsBetweenSegments) {
  const auto local = ok(LocalSegment::create(near, kAnyId, 2 * kMiB));
  const auto mapping = ok(local.map());
  fill(mapping.bytes().subspan(3, kMiB - 3), 2);
  ok(queue.push(local, remote, {.local_offset = 3, .remote_offset = 11, .size = kMiB - 3}));
  ok(queue.pull(local, remote, {.local_offset = kMiB, .remote_offset = 12, .size = kBlock}));
  ok(queue.wait(kPatience));
  EXPECT_TRUE(has_pattern(ConstBytes(contents(segment)).subspan(11, kMiB - 3), 2));
  EXPECT_TRUE(has_pattern(mapping.bytes().subspan(kMiB, kBlock), 2, 1));
  EXPECT_TRUE(all_zero(mapping.bytes().subspan(kMiB + kBlock)));
}

TEST_P(Dma, AppliesTheRangesOfAVectorInOrder) {
  const std::array<DmaRange, 4> ranges{
      {{.local_offset = 0, .remote_offset = 0, .size = 3 * kMiB},
       {.local_offset = 9, .remote_offset = kMiB, .size = 2 * kMiB},
       {.local_offset = 1, .remote_offset = 3 * kMiB - 4, .size = 8},
       {.local_offset = 2, .remote_offset = 7, .size = 0}}};
  Buffer pushed(kLarge);
  for (const auto& range : ranges) {
    fill(Bytes(pushed).subspan(range.remote_offset, range.size), 1, range.local_offset);
  }
  ok(queue.push(memory, remote, ranges));
  ok(queue.wait(kPatience));
  EXPECT_TRUE(same_bytes(contents(segment), pushed));

  fill(segment, 2);
  Buffer pulled = memory;
  for (const auto& range : ranges) {
    fill(Bytes(pulled).subspan(range.local_offset, range.size), 2, range.remote_offset);
  }
  ok(queue.pull(Bytes(memory), remote, ranges));
  ok(queue.wait(kPatience));
  EXPECT_TRUE(same_bytes(memory, pulled));
}

TEST_P(Dma, NeverLetsASmallTransferOvertakeALargeOne) {
  for (std::uint64_t round = 2; round < 20; ++round) {
    const Buffer tail = pattern(8, round);
    Buffer back(8);
    ok(queue.push(memory, remote, 0));
    ok(queue.push(tail, remote, kLarge - 8));
    ok(queue.pull(back, remote, kLarge - 8));
    ok(queue.wait(kPatience));
    ASSERT_TRUE(same_bytes(back, tail));
  }
}

TEST_P(Dma, FinishesASmallTransferBeforeReturning) {
  if (is_on_eth()) {
    GTEST_SKIP() << "on this fabric that would wait for the owner";
  }
  EXPECT_EQ(queue.state(), DmaState::idle);
  ok(queue.push(ConstBytes(memory).first(DmaOptions{}.inline_limit), remote, 0));
  EXPECT_EQ(queue.state(), DmaState::done);
  EXPECT_OK(queue.wait(kNoWait));
}

TEST_P(Dma, FinishesALargeTransferWhileTheProgramOnlyPolls) {
  ok(queue.push(memory, remote, 0));
  ASSERT_TRUE(eventually([&] { return queue.state() == DmaState::done; }));
  EXPECT_TRUE(has_pattern(contents(segment), 1));
}

TEST_P(Dma, SignalsItsDescriptorFromRunningEmptyUntilTheNextWait) {
  const int descriptor = ok(queue.descriptor());
  for (const std::size_t size : {kLarge, 8UL}) {
    EXPECT_FALSE(readable(descriptor));
    ok(queue.push(ConstBytes(memory).first(size), remote, 0));
    ASSERT_TRUE(readable(descriptor, kPatience));
    EXPECT_EQ(queue.state(), DmaState::done);
    ok(queue.wait(kNoWait));
  }
}

TEST_P(Dma, CallsBackOncePerTransferInOrderOnAnotherThread) {
  Mailbox<std::size_t> finished;
  const std::array sizes{8UL, kLarge, 100UL, kMiB};
  for (const std::size_t size : sizes) {
    ok(queue.push(ConstBytes(memory).first(size), remote, 0,
                  [&, size, caller = std::this_thread::get_id()](const Result<>& result) {
                    EXPECT_OK(result);
                    EXPECT_NE(std::this_thread::get_id(), caller);
                    finished.put(size);
                  }));
  }
  for (const std::size_t size : sizes) {
    EXPECT_EQ(finished.take(), size);
  }
  EXPECT_TRUE(finished.empty());
}

TEST_P(Dma, AllowsACallbackToQueueMoreAndToDestroyTheQueue) {
  Buffer back(kLarge);
  std::optional own = ok(DmaQueue::create(near));
  Mailbox<bool> returned;
  const auto last = [&](const Result<>& result) {
    own.reset();
    reports.put(result);
  };
  ok(own->push(memory, remote, 0, [&](const Result<>& /*result*/) {
    returned.take();
    EXPECT_OK(own->pull(back, remote, 0, last));
  }));
  returned.put(true);
  EXPECT_OK(reports.take());
  EXPECT_TRUE(has_pattern(back, 1));
}

TEST_P(Dma, TimesOutWhileBusyAndGoesOn) {
  auto busy = endless_transfer();
  EXPECT_FAILS(busy.wait(kNoWait), Errc::timed_out);
  EXPECT_FAILS(busy.wait(kMoment), Errc::timed_out);
  EXPECT_EQ(busy.state(), DmaState::busy);
  EXPECT_FALSE(readable(ok(busy.descriptor())));
}

TEST_P(Dma, ReportsAnAbortOnceAndTakesNothingUntilThen) {
  auto busy = endless_transfer(reporter());
  ok(busy.push(memory, remote, 0, reporter()));
  busy.abort();
  EXPECT_EQ(busy.state(), DmaState::aborted);
  EXPECT_FAILS(reports.take(), Errc::cancelled);
  EXPECT_FAILS(reports.take(), Errc::cancelled);
  EXPECT_FAILS(busy.push(memory, remote, 0), Errc::invalid_state);
  EXPECT_FAILS(busy.wait(kPatience), Errc::cancelled);
  EXPECT_OK(busy.wait(kNoWait));
  ok(busy.push(memory, remote, 0));
  EXPECT_OK(busy.wait(kPatience));
}

TEST_P(Dma, TouchesNoMemoryAfterAnAbortOrItsDestruction) {
  for (const bool destroy : {false, true}) {
    std::optional busy = endless_transfer(reporter());
    ASSERT_TRUE(eventually([&] { return contents(segment).front() != std::byte{0}; }));
    destroy ? busy.reset() : busy->abort();
    ok(remote.put(0, Buffer(kLarge)));
    EXPECT_FAILS(reports.take(), Errc::cancelled);
    EXPECT_TRUE(all_zero(contents(segment)));
  }
}

TEST_P(Dma, TellsAWaiterThatAnotherThreadHasResetItsTransfer) {
  for (int round = 0; round < 5; ++round) {
    auto busy = endless_transfer();
    auto waiting = in_background([&] { EXPECT_FAILS(busy.wait(kPatience), Errc::cancelled); });
    // Only copying in wait() takes this long; or on eth, spinning there.
    ASSERT_TRUE(eventually([&] { return thread_cpu_time(waiting) > (is_on_eth() ? 1ms : 20ms); }));
    busy.reset();
  }
}

TEST_P(Dma, IsIdleAndUsableAfterAReset) {
  auto busy = endless_transfer();
  busy.reset();
  EXPECT_EQ(busy.state(), DmaState::idle);
  ok(busy.push(memory, remote, 0));
  EXPECT_OK(busy.wait(kPatience));
}

TEST_P(Dma, QueuesNothingOfAVectorThatIsTooLongOrPartlyWrong) {
  auto shallow = ok(DmaQueue::create(near, {.depth = 2, .inline_limit = 0}));
  std::vector ranges(3, DmaRange{.size = kMiB});
  EXPECT_FAILS(shallow.push(memory, remote, ranges, reporter()), Errc::limit_reached, "depth");
  ranges.back().remote_offset = kLarge;
  EXPECT_FAILS(queue.push(memory, remote, ranges, reporter()), Errc::out_of_range);
  EXPECT_EQ(shallow.state(), DmaState::idle);
  EXPECT_EQ(queue.state(), DmaState::idle);
  EXPECT_TRUE(all_zero(contents(segment)));
  EXPECT_TRUE(reports.empty());
  ranges.pop_back();
  EXPECT_OK(shallow.push(memory, remote, ranges));
}

TEST_P(Dma, FailsWhenTheLinkGoesDownAndDropsWhatIsBehind) {
  auto busy = endless_transfer(reporter());
  ok(busy.push(memory, remote, 0, reporter()));
  cluster.link_down(kFar);
  EXPECT_FAILS(reports.take(), Errc::link_down);
  EXPECT_FALSE(succeeds(reports.take()));
  EXPECT_FAILS(queue.push(memory, remote, 0).and_then([&] { return queue.wait(kPatience); }),
               Errc::link_down);
  cluster.link_up(kFar);
  EXPECT_EQ(busy.state(), DmaState::failed);
  EXPECT_FAILS(busy.push(memory, remote, 0), Errc::invalid_state);
  EXPECT_FAILS(busy.wait(kPatience), Errc::link_down);
  ok(busy.push(memory, remote, 0));
  EXPECT_OK(busy.wait(kPatience));
}

TEST_P(Dma, FailsWhenTheSegmentIsRemovedInMidTransfer) {
  auto busy = endless_transfer();
  segment.reset();
  EXPECT_FAILS(busy.wait(kPatience), Errc::closed);
}

TEST_P(Dma, FailsWhenTheOwnerDiesInMidTransfer) {
  auto busy = endless_transfer();
  far.peer().kill();
  EXPECT_FAILS(busy.wait(kPatience), Errc::peer_lost);
}

TEST_P(Dma, TakesTransfersFromManyThreads) {
  const auto push_slices = [&](std::size_t first) {
    for (std::size_t offset = first * 2 * kBlock; offset < kLarge; offset += 6 * kBlock) {
      const std::size_t size = std::min(2 * kBlock, kLarge - offset);
      ok(queue.push(ConstBytes(memory).subspan(offset, size), remote, offset));
      ok(queue.wait(kPatience));
    }
  };
  {
    const std::array threads{in_background([&] { push_slices(1); }),
                             in_background([&] { push_slices(2); })};
    push_slices(0);
  }
  EXPECT_TRUE(has_pattern(contents(segment), 1));
}

}  // namespace
}  // namespace porpoise::test
