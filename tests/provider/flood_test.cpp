// Messages that nobody receives for a long time.
#include <malloc.h>

#include "tests/provider/station.hpp"
#include "tests/rig/needs.hpp"

namespace porpoise::test {
namespace {

using provider::kEnvelopeCost;
using provider::kWindow;

struct FiFlood : Provider, Pair {
  FiFlood() { connect(); }

  /// Injects numbered messages until that stops working, and returns how many went.
  std::uint64_t inject_until_stopped(Station& from) {
    std::uint64_t count = 0;
    for (int refusals = 0; refusals < 1000; from.poll(), far.poll()) {
      const bool went = fi_tinject(from.ep.get(), &count, sizeof count, 0, 1) == 0;
      count += went ? 1 : 0;
      refusals = went || count == 0 ? 0 : refusals + 1;
    }
    return count;
  }
};

std::size_t heap_in_use() { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; }

TEST_F(FiFlood, OfShortMessagesStopsAtTheBudgetAndGoesOnInOrder) {
  const std::size_t before = heap_in_use();
  const std::uint64_t count = inject_until_stopped(near);
  EXPECT_EQ(count, (kBudget + kWindow) / (kEnvelopeCost + 8));
  if (!kSanitized) {
    EXPECT_LE(heap_in_use() - before, kBudget + kWindow);
  }
  for (std::uint64_t expected = 0, number = 0; expected < count; ++expected) {
    far.receive(std::as_writable_bytes(std::span(&number, 1)), 1);
    far_done();
    ASSERT_EQ(number, expected);
  }
  EXPECT_GT(inject_until_stopped(near), count * 9 / 10);
}

TEST_F(FiFlood, FromOnePeerDoesNotKeepAnotherOut) {
  inject_until_stopped(near);
  Station third(kNear);
  third.learn(far.name());
  const Buffer message = pattern(10 * kKiB, 1);
  for (int count = 0; count < 200; ++count) {
    Buffer buffer(message.size());
    third.send(message, 2);
    far.receive(buffer, 2);
    ASSERT_EQ(far.next({&third}).err, 0);
    ASSERT_TRUE(same_bytes(buffer, message));
  }
}

TEST_F(FiFlood, OfLongerMessagesStaysAtTheSenderSoThatALaterOneGetsThrough) {
  constexpr std::size_t kSize = 8 * kKiB;
  constexpr std::size_t kCount = 10 * kBudget / kSize;
  const Buffer all = pattern(kSize + kCount, 1);
  for (std::size_t index = 0; index < kCount; ++index) {
    near.send(std::span(all).subspan(index, kSize), 1);
  }
  const std::size_t before = heap_in_use();
  near.send({}, 2);
  far.receive({}, 2);
  EXPECT_EQ(far_done().tag, 2U);
  if (!kSanitized) {
    EXPECT_LE(heap_in_use() - before, kBudget + kWindow);
  }
  Buffer buffer(kSize);
  for (std::size_t index = 0; index < kCount; ++index) {
    far.receive(buffer, 1);
    far_done();
    ASSERT_TRUE(has_pattern(buffer, 1, index));
  }
  settle();
  EXPECT_EQ(near.done.size(), kCount + 1);
  near.send(buffer, 1);
  near.poll();
  EXPECT_EQ(near.done.size(), kCount + 2) << "sends are eager again";
}

TEST_F(FiFlood, OfReceivesEndsAtTheAdvertisedSize) {
  std::size_t count = 0;
  while (fi_trecv(far.ep.get(), nullptr, 0, nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr) == 0) {
    ++count;
  }
  EXPECT_EQ(count, far.info->rx_attr->size);
}

}  // namespace
}  // namespace porpoise::test
