// The parts of the API that need no cluster.
#include <algorithm>

#include "tests/rig/steps.hpp"

namespace porpoise::test {
namespace {

TEST(Version, IsTheProjects) { EXPECT_STREQ(version(), PORPOISE_VERSION); }

TEST(Must, ReturnsTheValueOrThrowsTheError) {
  EXPECT_EQ(must(Result<int>(5)), 5);
  try {
    must(Result<>(tl::unexpected(Error(Errc::refused, "no room"))));
    FAIL() << "nothing was thrown";
  } catch (const Exception& exception) {
    EXPECT_EQ(exception.code(), Errc::refused);
    EXPECT_STREQ(exception.what(), "no room");
  }
}

TEST(ErrorCodes, HaveNamesEvenWhenUnknown) {
  EXPECT_EQ(name(Errc::invalid_argument), "invalid_argument");
  EXPECT_EQ(name(Errc::system), "system");
  EXPECT_EQ(name(Errc{9999}), "unknown");
}

TEST(Timeouts, SaturateInsteadOfOverflowing) {
  EXPECT_TRUE(Timeout(std::chrono::hours::max()).is_forever());
  EXPECT_TRUE(Timeout(std::chrono::hours::min()).is_zero());
  EXPECT_EQ(kForever.deadline(), Clock::time_point::max());
  EXPECT_LE(kNoWait.deadline(), Clock::now());
}

TEST(Timeouts, CountFromTheWaitUnlessTheyAreDeadlines) {
  const Timeout span = 1h;
  const auto now = Clock::now();
  EXPECT_GE(span.deadline(), now + 1h);
  EXPECT_EQ(Timeout(now + 1h).deadline(), now + 1h);
}

TEST(Copy, MovesExactlyTheBytesAskedForAtAnyAlignment) {
  const Buffer from = pattern(5000, 1);
  for (std::size_t size = 0; size < 4500; size += 1 + size / 16) {
    for (const std::size_t shift : {0U, 1U, 31U, 63U}) {
      Buffer actual(from.size());
      Buffer expected(from.size());
      porpoise::copy_bytes(&actual[64 - shift], &from[shift / 2], size);
      std::copy_n(&from[shift / 2], size, &expected[64 - shift]);
      ASSERT_TRUE(same_bytes(actual, expected)) << size << " bytes by " << copy_method();
    }
  }
}

}  // namespace
}  // namespace porpoise::test
