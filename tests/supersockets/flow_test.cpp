// A flow's ring by itself: on coherent memory, and on a link that reorders and loses stores.
#include <gtest/gtest.h>

#include <cstring>
#include <deque>
#include <random>

#include "supersockets/flow/reader.hpp"
#include "supersockets/flow/writer.hpp"

namespace porpoise::sockets::flow {
namespace {

constexpr Shape kShape = Shape::of(100'000);

struct alignas(128) FlowBlock {
  std::array<std::byte, kShape.inbox_bytes()> bytes{};
};

/// On a lossy link the writer's stores go to `posted`, and land only when delivered.
class FlowRig {
 public:
  FlowRig(bool coherent, unsigned seed)
      : random(seed),
        writing(Ring::over(at(page), at(coherent ? inbox : posted), kShape, coherent, false)),
        reading(Ring::over(at(inbox), at(page), kShape, coherent, true)),
        writer(writing),
        reader(reading) {}

  std::optional<Writer::Commit> write(std::size_t size) {
    if (!writer.admit(size)) {
      return std::nullopt;
    }
    const Bytes place = writer.place(size);
    std::ranges::generate(place,
                          [&, next = random()]() mutable { return std::byte(++next % 251); });
    unread.emplace_back(place.begin(), place.end());
    return writer.commit(size);
  }

  void write_some() { write(random() % std::array{60U, 2000U, 65528U}.at(random() % 7 / 3)); }

  /// Whatever the reader offers must be right.
  bool read() {
    const auto next = reader.next();
    if (next) {
      EXPECT_TRUE(std::ranges::equal(next->datagram.payload, unread.at(0)));
      EXPECT_TRUE(reader.take(*next));
      unread.pop_front();
    }
    return next.has_value();
  }

  /// Lands about that many in a hundred of the lines that are under way.
  void deliver(unsigned percent) {
    for (std::size_t line = kPageBytes; line < kShape.inbox_bytes(); line += 32) {
      if (std::memcmp(at(inbox) + line, at(posted) + line, 32) != 0 && random() % 100 < percent) {
        std::memcpy(at(inbox) + line, at(posted) + line, 32);
      }
    }
  }

 private:
  enum Block : std::uint8_t { page, inbox, posted };

  std::byte* at(Block block) { return blocks_.at(block).bytes.data(); }

  std::vector<FlowBlock> blocks_{3};

 public:
  std::mt19937 random;
  Ring writing;
  Ring reading;
  Writer writer;
  Reader reader;
  std::deque<std::vector<std::byte>> unread;
};

TEST(FlowRing, DeliversWhatItAdmitsWholeAndInOrder) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    FlowRig rig(true, seed);
    for (int step = 0; step < 3000; ++step) {
      rig.random() % 100 < 45 + 5 * seed ? rig.write_some() : void(rig.read());
    }
    while (rig.read()) {
    }
    EXPECT_TRUE(rig.unread.empty());
    EXPECT_GT(rig.writing.writer->sent, 2 * kShape.cells());
  }
}

TEST(FlowRing, NeverOffersADatagramWithAStoreMissing) {
  FlowRig rig(false, 1);
  std::size_t held_back = 0;
  for (int step = 0; step < 600; ++step) {
    rig.write_some();
    rig.deliver(step % 3 == 2 ? 100 : 70);
    while (rig.read()) {
    }
    held_back += rig.unread.size();
    ASSERT_TRUE(step % 3 != 2 || rig.unread.empty());
  }
  EXPECT_GT(held_back, 100U);
}

TEST(FlowRing, HoldsAWholeWindowOnceItWasEmptied) {
  FlowRig rig(true, 1);
  for (const std::size_t earlier : {0U, 5U, 100U}) {
    for (std::size_t count = 0; count < earlier; ++count) {
      ASSERT_TRUE(rig.write(1) && rig.read());
    }
    while (rig.write(1)) {
    }
    EXPECT_EQ(rig.unread.size(), kShape.window / charge_for(1) + 1);
    while (rig.read()) {
    }
  }
  EXPECT_EQ(rig.writing.writer->dropped, 3U);
}

TEST(FlowRing, GivesADatagramThatRacesWithTheEndToExactlyOneSide) {
  for (const bool seals_first : {false, true}) {
    FlowRig rig(true, 1);
    rig.write(1);
    rig.reading.stop(Reason::idle);
    seals_first ? void(rig.reading.seal()) : void();
    EXPECT_EQ(rig.write(2), Writer::Commit::in_doubt);
    EXPECT_EQ(rig.writer.last_counts(), !seals_first);
    EXPECT_TRUE(rig.read());
    EXPECT_EQ(rig.read(), !seals_first);
    EXPECT_TRUE(rig.reading.cursor().is_drained());
  }
}

TEST(FlowRing, TakesWhatIsGivenBackFromUnderAReader) {
  FlowRig rig(true, 1);
  rig.write(1);
  rig.write(2);
  const auto next = rig.reader.next();
  rig.reading.stop(Reason::passed_on);
  EXPECT_EQ(rig.reading.give_back().left(), 2U);
  EXPECT_FALSE(rig.reader.take(next.value()));
  EXPECT_FALSE(rig.read());
  EXPECT_TRUE(rig.writing.claim_resending());
  EXPECT_FALSE(rig.writing.claim_resending());
}

TEST(FlowRing, RingsOnceForEachRequest) {
  FlowRig rig(true, 1);
  EXPECT_EQ(rig.write(1), Writer::Commit::done);
  rig.reader.arm(rig.reader.arrived());
  EXPECT_EQ(rig.write(1), Writer::Commit::must_ring);
  EXPECT_EQ(rig.write(1), Writer::Commit::done);
}

}  // namespace
}  // namespace porpoise::sockets::flow
