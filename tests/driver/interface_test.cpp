// What the driver's interface promises about blocks, grants, notices and bells.
#include <algorithm>
#include <random>

#include "sisci/os/doorbell.hpp"
#include "tests/driver/manager.hpp"

namespace porpoise::test {
namespace {

using Blocks = Manager;
using Grants = Manager;
using Notices = Manager;

bool all_ones(ConstBytes bytes) {
  return std::ranges::all_of(bytes, [](std::byte each) { return each == std::byte{0xff}; });
}

std::string take_notice(const os::Fd& line) {
  std::string notice(PORPOISE_MAX_NOTICE, 0);
  const auto size = static_cast<int>(::read(line.get(), notice.data(), notice.size()));
  notice.resize(static_cast<std::size_t>(checked(size, "read")));
  return notice;
}

TEST_F(Blocks, AreZeroedAndNeverOverlapInRandomUse) {
  constexpr unsigned kSeed = 20261225;
  std::mt19937 random(kSeed);
  std::map<std::uint64_t, os::Region> held;
  for (std::uint64_t step = 0; step < 300; ++step) {
    const std::size_t size = 1 + random() % (8 * kPage);
    const auto& region = held[step] = ok(try_map(allocate(size), size));
    ASSERT_TRUE(all_zero(region.bytes()));
    fill(region.bytes(), step);
    if (const auto victim = held.find(random() % (step + 1)); victim != held.end()) {
      ASSERT_TRUE(has_pattern(victim->second.bytes(), victim->first));
      held.erase(victim);
    }
  }
  for (const auto& [seed, region] : held) {
    EXPECT_TRUE(has_pattern(region.bytes(), seed));
  }
}

TEST_F(Blocks, OutliveTheirManagerAndAreReportedToTheNextWhenFreed) {
  os::Fd block = allocate(5000, 1234);
  device.reset();
  device = claim_device();
  porpoise_block_info info{};
  ASSERT_EQ(::ioctl(device.get(), PORPOISE_NEXT_BLOCK, &info), 0);
  EXPECT_EQ(info.size, 5000U);
  EXPECT_EQ(info.uid, 1234U);
  EXPECT_ERRNO(ENOENT, control(device, PORPOISE_NEXT_BLOCK, info));
  block.reset();
  ASSERT_TRUE(readable(device.get()));
  porpoise_event event{};
  while (::ioctl(device.get(), PORPOISE_NEXT_EVENT, &event) == 0 && event.block == 0) {
  }
  EXPECT_EQ(event.block, info.id);
}

TEST_F(Grants, CoverJustTheirPages) {
  const os::Fd block = allocate(4 * kPage);
  const os::Region own = ok(try_map(block, 4 * kPage));
  fill(own.bytes(), 1);
  const os::Fd view = view_of(connect(grant_of(block, kPage, kPage + 1)).caller);
  EXPECT_TRUE(has_pattern(ok(try_map(view, 2 * kPage)).bytes(), 1, kPage));
  EXPECT_FALSE(try_map(view, 2 * kPage + 1));
  EXPECT_FALSE(try_map(view, 1, 2 * kPage));
}

TEST_F(Grants, HoldTheirBlockUntilTheLastMappingGoesWhateverElseHas) {
  os::Region mapping = [&] {
    const os::Fd block = allocate(kPage);
    return ok(try_map(view_of(connect(grant_of(block, 0, kPage)).caller), kPage));
  }();
  device.reset();
  device = claim_device();
  const os::Region next = ok(try_map(allocate(kPage), kPage));
  fill(mapping.bytes(), 1);
  EXPECT_TRUE(all_zero(next.bytes()));
  EXPECT_EQ(in_use(), 2 * kPage);
  mapping = {};
  EXPECT_EQ(in_use(), kPage);
}

TEST_F(Grants, TurnIntoAPrivateDummyPageWhenRevoked) {
  const os::Fd block = allocate(2 * kPage);
  const std::array lines{connect(grant_of(block, 0, 2 * kPage)),
                         connect(grant_of(block, 0, 2 * kPage))};
  const os::Region first = ok(try_map(view_of(lines[0].caller), 2 * kPage));
  const os::Region second = ok(try_map(view_of(lines[1].caller), 2 * kPage));
  fill(first.bytes(), 1);
  ASSERT_EQ(::ioctl(lines[0].callee.get(), PORPOISE_REVOKE), 0);
  EXPECT_TRUE(all_ones(first.bytes()));
  fill(first.bytes(), 2);
  EXPECT_TRUE(has_pattern(second.bytes(), 1));
  ASSERT_EQ(::ioctl(lines[1].callee.get(), PORPOISE_REVOKE), 0);
  EXPECT_TRUE(all_ones(second.bytes()));

  const os::Fd fd(::ioctl(device.get(), PORPOISE_OPEN_MONITOR));
  const fabric::ntb::Monitor monitor(
      nullptr, ok(try_map(fd, fabric::ntb::Monitor::size(), 0, Access::read)));
  EXPECT_EQ(monitor.line_state(info_of(lines[0].caller).number), PORPOISE_LINE_REVOKED);
  EXPECT_EQ(monitor.line_state(info_of(lines[0].callee).number), PORPOISE_LINE_LIVE);
}

TEST_F(Grants, CanBeRungByTheAddressOfTheirMappingAndByNoOther) {
  const os::Fd block = allocate(kPage);
  const Lines lines = connect(grant_of(block, 0, kPage));
  const os::Doorbell bell = ok(os::Doorbell::create());
  const porpoise_bells bells{{bell.descriptor(), -1}};
  ASSERT_EQ(::ioctl(lines.callee.get(), PORPOISE_ATTACH, &bells), 0);
  const os::Region mapping = ok(try_map(view_of(lines.caller), kPage));
  const os::Fd monitor(::ioctl(device.get(), PORPOISE_OPEN_MONITOR));
  bell.clear();
  EXPECT_ERRNO(EFAULT, ::ioctl(monitor.get(), PORPOISE_RING_AT, ok(try_map(block, kPage)).data()));
  EXPECT_ERRNO(EFAULT, ::ioctl(monitor.get(), PORPOISE_RING_AT, nullptr));
  EXPECT_FALSE(readable(bell.descriptor()));
  EXPECT_EQ(::ioctl(monitor.get(), PORPOISE_RING_AT, mapping.data() + 8), 0);
  EXPECT_TRUE(readable(bell.descriptor()));
}

TEST_F(Grants, EndWithACallThatNobodyPicksUp) {
  os::Fd line(checked(try_dial(grant_of(allocate(kPage), 0, kPage)), "dial"));
  const std::uint64_t call = info_of(line).call;
  EXPECT_EQ(in_use(), kPage);
  line.reset();
  EXPECT_ERRNO(ENOENT, try_pick_up(call));
}

TEST_F(Grants, CanBeShownToTheirGiverWithNoMoreAccessThanTheyHad) {
  const os::Fd view =
      view_of(connect(grant_of(allocate(kPage), 0, kPage, PORPOISE_ACCESS_READ)).caller);
  const Lines again = connect({}, grant_of(view, 0, kPage));
  EXPECT_EQ(info_of(again.callee).far_size, 0U);
  const os::Fd block(checked(control(device, PORPOISE_TAKE_SHOWN, again.callee.get()), "take"));
  EXPECT_OK(try_map(block, kPage, 0, Access::read));
  EXPECT_FALSE(try_map(block, kPage));
  EXPECT_ERRNO(EACCES, try_dial(grant_of(block, 0, kPage)));
}

TEST_F(Notices, ArriveWholeAndInOrderAheadOfTheEnd) {
  Lines lines = connect({});
  EXPECT_FALSE(readable(lines.callee.get()));
  const std::array sent{std::string("a"), std::string(PORPOISE_MAX_NOTICE, 'b')};
  for (const std::string& notice : sent) {
    ASSERT_GT(::write(lines.caller.get(), notice.data(), notice.size()), 0);
  }
  lines.caller.reset();
  EXPECT_EQ(take_notice(lines.callee), sent[0]);
  EXPECT_EQ(take_notice(lines.callee), sent[1]);
  EXPECT_TRUE(readable(lines.callee.get()));
  EXPECT_EQ(take_notice(lines.callee), "");
}

TEST_F(Notices, EndTheirConnectionRatherThanPileUpWithoutLimit) {
  const Lines lines = connect({});
  for (int count = 0; count < 1000; ++count) {
    ASSERT_EQ(::write(lines.caller.get(), "x", 1), 1);
  }
  int kept = 0;
  while (!take_notice(lines.callee).empty()) {
    ++kept;
  }
  EXPECT_EQ(kept, 256);
}

TEST_F(Notices, HaveBellsThatRingOnlyTheirOwnEventfd) {
  const Lines lines = connect({});
  const Lines others = connect({});
  const std::array bells{ok(os::Doorbell::create()), ok(os::Doorbell::create())};
  checked(control(lines.callee, PORPOISE_ATTACH,
                  porpoise_bells{{bells[0].descriptor(), bells[1].descriptor()}}),
          "attach");
  ASSERT_EQ(::ioctl(view_of(others.caller).get(), PORPOISE_RING, 0UL), 0);
  ASSERT_EQ(::ioctl(view_of(lines.caller).get(), PORPOISE_RING, 1UL), 0);
  EXPECT_FALSE(readable(bells[0].descriptor()));
  EXPECT_TRUE(readable(bells[1].descriptor()));
}

}  // namespace
}  // namespace porpoise::test
