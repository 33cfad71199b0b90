// Loads and stores through mapped segments.
#include <sys/mman.h>

#include "tests/contract/contract.hpp"
#include "tests/rig/needs.hpp"
#include "tests/rig/procfs.hpp"

namespace porpoise::test {
namespace {

constexpr std::size_t kOddSize = 3 * kBlock + 77;

CONTRACT_SUITE(AnyFabric);

// A segment on the far node, full of pattern 1.
struct Mappings : Contract {
  void SetUp() override {
    NEEDS_MAPPING();
    fill(segment, 1);
  }

  // Stores must neither crash nor reach the segment.
  void expect_scratch(const Mapping& mapping) {
    fill(mapping.bytes(), 2);
    mapping.store_barrier();
    EXPECT_TRUE(has_pattern(contents(segment), 1));
  }

  Remote<LocalSegment> segment = offer(far, kOddSize);
  RemoteSegment connection = connect_to(near);
};
ON_EVERY_FABRIC(Mappings);

TEST_P(AnyFabric, MapsRemoteSegmentsOnlyIfItsAdapterSaysSo) {
  const auto segment = offer(far);
  if (can_map()) {
    EXPECT_OK(connect_to(near).map());
  } else {
    EXPECT_FAILS(connect_to(near).map(), Errc::not_supported);
  }
}

TEST_P(AnyFabric, MapsLocalSegmentsWholeOrInPartAndBeyondTheirRemoval) {
  auto segment = offer(near, kOddSize);
  const auto whole = ok(segment.map());
  const auto part = ok(segment.map({.offset = kBlock + 1, .size = 9}));
  segment.remove();
  fill(whole.bytes(), 1);
  EXPECT_EQ(whole.size(), kOddSize);
  EXPECT_TRUE(same_bytes(part.bytes(), pattern(9, 1, kBlock + 1)));
}

TEST_P(Mappings, CarryLoadsAndStoresUpToTheLastByte) {
  const auto mapping = ok(connection.map());
  EXPECT_TRUE(same_bytes(mapping.bytes(), pattern(kOddSize, 1)));
  porpoise::copy_bytes(mapping.data(), pattern(kOddSize, 2).data(), kOddSize);
  mapping.store_barrier();
  EXPECT_TRUE(has_pattern(contents(segment), 2));
}

TEST_P(Mappings, CanStartAndEndAtAnyByte) {
  for (const std::size_t offset : {0UL, 1UL, 4095UL, kBlock, kOddSize - 77}) {
    const auto rest = ok(connection.map({.offset = offset}));
    EXPECT_TRUE(same_bytes(rest.bytes(), pattern(kOddSize - offset, 1, offset)));
    const auto part = ok(connection.map({.offset = offset, .size = 77}));
    EXPECT_TRUE(same_bytes(part.bytes(), pattern(77, 1, offset)));
  }
}

TEST_P(Mappings, GoToAFixedAddressOnlyIfItIsFree) {
  void* address = nullptr;
  {
    const auto occupant = ok(connection.map());
    address = occupant.data();
    EXPECT_FAILS(connection.map({.offset = kBlock, .address = address}), Errc::invalid_argument);
    EXPECT_TRUE(has_pattern(occupant.bytes(), 1));
  }
  const auto mapping = ok(connection.map({.offset = kBlock, .address = address}));
  EXPECT_EQ(mapping.data(), address);
  EXPECT_TRUE(has_pattern(mapping.bytes(), 1, kBlock));
}

TEST_P(Mappings, ReplaceWhatIsAtTheirAddressIfAskedTo) {
  void* const place = ::mmap(nullptr, kBlock, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto mapping = ok(connection.map({.size = kBlock, .address = place, .replace = true}));
  EXPECT_EQ(mapping.data(), place);
  EXPECT_TRUE(has_pattern(mapping.bytes(), 1));
}

TEST_P(Mappings, TakeNoPageFaultIfPrefaulted) {
  if (kSanitized) {
    GTEST_SKIP() << "a sanitizer's shadow memory takes faults of its own";
  }
  const auto faults_in_filling = [&](bool prefault) {
    const auto mapping = ok(connection.map({.prefault = prefault}));
    const long before = page_faults();
    fill(mapping.bytes(), 2);
    return page_faults() - before;
  };
  // A fabric may map everything up front, so this says nothing about lazy maps. It loads the code.
  faults_in_filling(false);
  EXPECT_EQ(faults_in_filling(true), 0);
}

TEST_P(Mappings, DeliverEarlierStoresWithAPublishedWord) {
  static constexpr std::uint64_t kRounds = 50;
  const auto mapping = ok(connection.map({.size = kBlock}));
  const auto replies = offer(near);
  const auto replied = ok(replies.map());
  mapping.publish(0, 0);
  mapping.store_barrier();
  const auto way_back = connect_to(far);
  const auto reader = segment.start(
      [](LocalSegment& own, RemoteSegment& back) {
        const auto inbox = ok(own.map({.size = kBlock}));
        const auto reply = ok(back.map());
        for (std::uint64_t round = 1; round <= kRounds; ++round) {
          ASSERT_TRUE(eventually([&] { return inbox.load(0) == round; }));
          EXPECT_TRUE(has_pattern(inbox.bytes().subspan(8), round));
          reply.publish(0, round);
        }
      },
      way_back);
  for (std::uint64_t round = 1; round <= kRounds; ++round) {
    fill(mapping.bytes().subspan(8), round);
    mapping.publish(0, round);
    ASSERT_TRUE(eventually([&] { return replied.load(0) == round; }));
  }
  reader.get();
}

TEST_P(Mappings, SendStoresOnTheirWayWhenFlushed) {
  const auto mapping = ok(connection.map());
  *mapping.as<std::uint64_t>(64) = 42;
  mapping.flush();
  segment.call([](LocalSegment& own) {
    const auto local = ok(own.map());
    EXPECT_TRUE(eventually([&] { return local.load(64) == 42; }));
  });
}

TEST_P(Mappings, TurnIntoScratchMemoryOnDisconnecting) {
  const auto mapping = ok(connection.map({.offset = 100}));
  connection.disconnect();
  expect_scratch(mapping);
  EXPECT_FAILS(connection.map(), Errc::cancelled);
}

TEST_P(Mappings, TurnIntoScratchMemoryWhenTheirConnectionIsDestroyed) {
  const auto mapping = ok(connect_to(near).map());
  expect_scratch(mapping);
}

TEST_P(Mappings, TurnIntoScratchMemoryWhenTheOwnerForcesThemOff) {
  const auto mapping = ok(connection.map());
  segment.call([](LocalSegment& own) { ok(own.withdraw(Withdraw::force)); });
  EXPECT_EQ(next_event(connection).kind, EventKind::disconnected);
  expect_scratch(mapping);
  EXPECT_FAILS(connection.map(), Errc::closed);
}

TEST_P(Mappings, NeverReachTheSegmentThatTakesOverTheId) {
  const auto mapping = ok(connection.map());
  segment.reset();
  const auto successor = offer(far, kOddSize);
  fill(mapping.bytes(), 2);
  mapping.store_barrier();
  EXPECT_TRUE(all_zero(contents(successor)));
}

}  // namespace
}  // namespace porpoise::test
