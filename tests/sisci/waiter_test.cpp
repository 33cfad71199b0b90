// How long a waiter spins, counted in attempts.
#include "sisci/ring/waiter.hpp"

#include <gtest/gtest.h>

#include <thread>

namespace porpoise::test {
namespace {

constexpr std::chrono::microseconds kMaxSpin{100};

/// What it waits for comes only during a sleep, and long after any spin has ended.
struct SlowBed {
  static bool spinning_is_futile() { return false; }
  static void arm() {}
  void sleep(os::Deadline /*deadline*/) {
    std::this_thread::sleep_for(3 * kMaxSpin);
    has_slept = true;
  }

  bool has_slept = false;
};

TEST(Waiter, GivesUpASpinThatIsInVainAndTriesItAgainNowAndThen) {
  ring::Waiter waiter({.max_spin = kMaxSpin});
  std::vector<unsigned> attempts(65);
  for (unsigned& count : attempts) {
    SlowBed bed;
    ASSERT_TRUE(waiter.until([&] { return ++count > 0 && bed.has_slept; }, bed, kForever));
  }
  const unsigned without_spin = *std::min_element(attempts.begin(), attempts.end());
  for (const std::size_t retry : {32U, 64U}) {
    EXPECT_EQ(attempts[retry - 1], without_spin);
    EXPECT_GT(attempts[retry], without_spin);
  }
}

}  // namespace
}  // namespace porpoise::test
