// Segments that get their memory after their id.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>

#include "tests/contract/contract.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

// A block of the program's own memory.
class Pages {
 public:
  explicit Pages(int protection = PROT_READ | PROT_WRITE, int sharing = MAP_PRIVATE)
      : start_(::mmap(nullptr, kBlock, protection, sharing | MAP_ANONYMOUS, -1, 0)) {
    checked(start_ == MAP_FAILED ? -1 : 0, "mmap");
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { ::munmap(start_, kBlock); }

  [[nodiscard]] Bytes bytes() const { return {static_cast<std::byte*>(start_), kBlock}; }

 private:
  void* start_;
};

struct EmptySegments : Contract {
  void attach_and_export(std::uint64_t seed) {
    fill(pages.bytes(), seed);
    ok(segment.attach(pages.bytes()));
    ok(segment.export_on());
  }

  void attach_own_stack() {
    std::byte frame[2 * kBlock]{};
    const std::size_t gap = kBlock - std::bit_cast<std::uintptr_t>(&frame[0]) % kBlock;
    EXPECT_FAILS(segment.attach(Bytes(frame).subspan(gap, kBlock)), Errc::invalid_argument,
                 "stack");
  }

  Pages pages;
  LocalSegment segment = ok(LocalSegment::create_empty(near, kSegment));
};
ON_EVERY_FABRIC(EmptySegments);

void put_pattern(const Remote<RemoteSegment>& connection, std::uint64_t seed) {
  connection.call(
      [](RemoteSegment& own, std::uint64_t given) { ok(own.put(0, pattern(kBlock, given))); },
      seed);
}

TEST_P(EmptySegments, HoldTheirIdButCannotBeUsed) {
  EXPECT_EQ(segment.size(), 0U);
  EXPECT_FAILS(LocalSegment::create_empty(near, kSegment), Errc::id_in_use);
  EXPECT_FAILS(segment.map(), Errc::invalid_state, "attach");
  EXPECT_FAILS(segment.export_on(), Errc::invalid_state, "attach");
  EXPECT_FAILS(try_connect(far), Errc::not_found);
}

TEST_P(EmptySegments, TakeZeroedMemoryOnce) {
  ok(segment.attach(5000));
  ok(segment.export_on());
  EXPECT_FAILS(segment.attach(kBlock), Errc::invalid_state);
  EXPECT_FAILS(segment.attach(pages.bytes()), Errc::invalid_state);
  EXPECT_EQ(segment.size(), 5000U);
  EXPECT_TRUE(same_bytes(contents(connect_to(far)), Buffer(5000)));
}

TEST_P(EmptySegments, ShareTheCallersMemoryAtItsAddressWithItsContent) {
  attach_and_export(1);
  EXPECT_EQ(segment.size(), kBlock);
  const auto connection = connect_to(far);
  EXPECT_TRUE(has_pattern(contents(connection), 1));
  put_pattern(connection, 2);
  EXPECT_TRUE(has_pattern(pages.bytes(), 2));
  fill(pages.bytes(), 3);
  EXPECT_TRUE(has_pattern(contents(connection), 3));
}

TEST_P(EmptySegments, MakeTheCallersMemoryPrivateAgainWhenRemoved) {
  attach_and_export(1);
  const auto mapping = ok(segment.map());
  put_pattern(connect_to(far), 2);
  segment.remove();
  fill(mapping.bytes(), 3);
  EXPECT_TRUE(has_pattern(pages.bytes(), 2));
  EXPECT_OK(ok(LocalSegment::create_empty(near, kSegment)).attach(pages.bytes()));
}

TEST_P(EmptySegments, GiveAForkedChildAPrivateCopyOfTheCallersMemory) {
  attach_and_export(1);
  const pid_t child = checked(::fork(), "fork");
  if (child == 0) {
    const bool inherited = has_pattern(pages.bytes(), 1);
    fill(pages.bytes(), 2);
    ::_exit(inherited ? 0 : 1);
  }
  EXPECT_EQ(wait_for_child(child), 0);
  EXPECT_TRUE(has_pattern(pages.bytes(), 1));
  put_pattern(connect_to(far), 3);
  EXPECT_TRUE(has_pattern(pages.bytes(), 3));
}

TEST_P(EmptySegments, RefusePartsOfPagesAndStayEmpty) {
  EXPECT_FAILS(segment.attach(pages.bytes().first(kBlock - 1)), Errc::invalid_argument, "page");
  EXPECT_FAILS(segment.attach(pages.bytes().subspan(8, kBlock / 2)), Errc::invalid_argument,
               "page");
  EXPECT_FAILS(segment.attach(Bytes()), Errc::invalid_argument);
  EXPECT_OK(segment.attach(pages.bytes()));
}

TEST_P(EmptySegments, ExposePartsOfPagesIfAskedTo) {
  const Bytes part = pages.bytes().subspan(8, kBlock / 2);
  fill(part, 1);
  ok(segment.attach(part, PartialPages::expose));
  ok(segment.export_on());
  EXPECT_EQ(segment.size(), part.size());
  EXPECT_TRUE(same_bytes(contents(connect_to(far)), pattern(part.size(), 1)));
}

TEST_P(EmptySegments, LoseNoStoreToTheNeighboursOfAPartOfAPage) {
  const std::atomic_ref neighbour(*std::bit_cast<std::uint64_t*>(pages.bytes().data()));
  std::atomic<bool> ended = false;
  std::uint64_t stores = 0;
  auto writer = in_background([&] {
    for (; !ended; ++stores) {
      ++neighbour;
    }
  });
  for (int round = 0; round < 20; ++round) {
    auto next = ok(LocalSegment::create_empty(near, kAnyId));
    // Without userfaultfd, a thread that never sleeps makes it refuse. Nor can that hold a driver's
    // page, so on ntb the last round's stays in place.
    if (const auto attached = next.attach(pages.bytes().subspan(8, 100), PartialPages::expose);
        !attached) {
      EXPECT_FAILS(attached, round == 0 ? Errc::not_supported : Errc::invalid_argument);
      break;
    }
  }
  ended = true;
  writer.join();
  EXPECT_EQ(neighbour, stores);
}

TEST_P(EmptySegments, RefuseStacks) {
  attach_own_stack();
  in_background([&] { attach_own_stack(); }).join();
}

TEST_P(EmptySegments, RefuseSharedAndReadOnlyMemory) {
  const Pages shared(PROT_READ | PROT_WRITE, MAP_SHARED);
  EXPECT_FAILS(segment.attach(shared.bytes()), Errc::invalid_argument, "shared");
  const Pages constant(PROT_READ);
  EXPECT_FAILS(segment.attach(constant.bytes()), Errc::invalid_argument, "writable");
}

TEST_P(EmptySegments, RefuseMemoryThatAnotherSegmentHas) {
  attach_and_export(1);
  EXPECT_FAILS(ok(LocalSegment::create_empty(near, kAnyId)).attach(pages.bytes()),
               Errc::invalid_argument);
}

}  // namespace
}  // namespace porpoise::test
