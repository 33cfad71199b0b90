// The sleep and wake handshake on the simulated link. CMakeLists.txt builds this file again against
// copies of the library with a fence or the recheck removed, and expects it to fail there.
#include <gtest/gtest.h>

#include "sisci/ring/receiver.hpp"
#include "sisci/ring/sender.hpp"
#include "sisci/ring/waiter.hpp"
#include "tests/sim/simulated_link.hpp"

namespace porpoise::test {
namespace {

using fabric::Bell;
using Kind = SimulatedLink::Kind;

constexpr std::array<std::byte, 8> kMessage{};

/// One wait, during which the waker acts once, at a random moment, and the link moves at random.
class Race {
 public:
  Race(Bell bell, std::uint64_t seed)
      : bell_(bell),
        random_(seed),
        link_(Kind::posted, kSmall, seed),
        sender_(link_.left().path, kSmall, false),
        receiver_(link_.right().path, kSmall, false) {
    while (bell == Bell::room && sender_.try_send(kMessage)) {
    }
    link_.settle();
    sleepers_end().on_access = [this] { let_others_move(); };
  }

  void run() {
    ring::Waiter waiter({});
    const auto attempt = [this] {
      const bool ready = is_ready();
      let_others_move();
      return ready || stuck_;
    };
    if (!attempt()) {
      waiter.until(attempt, *this, kForever);
    }
  }

  // ---- As a ring::Bed.

  static bool spinning_is_futile() { return true; }
  void arm() { (bell_ == Bell::data ? receiver_.sleeper() : sender_.sleeper()).arm(); }

  /// Sleeping lets everything else finish. By then the doorbell must have rung.
  void sleep(os::Deadline /*deadline*/) {
    slept_ = true;
    link_.settle();
    wake_once();
    link_.settle();
    stuck_ = std::exchange(sleepers_end().rings[static_cast<std::size_t>(bell_)], 0U) == 0;
  }

  [[nodiscard]] bool slept() const { return slept_; }
  [[nodiscard]] bool stuck() const { return stuck_; }

 private:
  SimulatedLink::End& sleepers_end() { return bell_ == Bell::data ? link_.right() : link_.left(); }

  bool is_ready() {
    return bell_ == Bell::data ? receiver_.poll() == ring::Arrival::record
                               : sender_.has_room_for(kMessage.size());
  }

  void wake_once() {
    if (std::exchange(acted_, true)) {
      return;
    }
    if (bell_ == Bell::data) {
      sender_.try_send(kMessage);
      return;
    }
    // Just enough for one return of credit.
    for (std::size_t i = 0; i < kSmall.cells() / 4; ++i) {
      receiver_.poll();
      receiver_.consume(kMessage.size());
    }
  }

  void let_others_move() {
    if (random_() % 6 == 0) {
      wake_once();
    }
    link_.left().writes->deliver(random_() % 3 == 0 ? random_() % 16 : 0);
    link_.right().writes->deliver(random_() % 3 == 0 ? random_() % 16 : 0);
  }

  Bell bell_;
  std::mt19937_64 random_;
  SimulatedLink link_;
  ring::Sender sender_;
  ring::Receiver receiver_;
  bool acted_ = false;
  bool slept_ = false;
  bool stuck_ = false;
};

TEST(Wake, NoInterleavingLosesAWakeUp) {
  for (const Bell bell : {Bell::data, Bell::room}) {
    unsigned sleeps = 0;
    constexpr unsigned kRaces = 1000;
    for (std::uint64_t seed = 0; seed < kRaces; ++seed) {
      Race race(bell, seed);
      race.run();
      ASSERT_FALSE(race.stuck()) << "lost a wake-up with seed " << seed;
      sleeps += race.slept() ? 1U : 0U;
    }
    EXPECT_GT(sleeps, kRaces / 20) << "the sleeper hardly ever slept";
    EXPECT_LT(sleeps, kRaces - kRaces / 20) << "the waker hardly ever came first";
  }
}

TEST(Wake, EachArmingCostsAtMostOneRing) {
  SimulatedLink link(Kind::coherent, kSmall, 0);
  ring::Sender sender(link.left().path, kSmall, false);
  ring::Receiver receiver(link.right().path, kSmall, false);
  ASSERT_TRUE(sender.try_send(kMessage));
  EXPECT_EQ(link.right().rings[0], 0U);
  receiver.sleeper().arm();
  ASSERT_TRUE(sender.try_send(kMessage));
  ASSERT_TRUE(sender.try_send(kMessage));
  EXPECT_EQ(link.right().rings[0], 1U);
}

TEST(Wake, TheFenceIsWaivedOnlyForAWakerThatAHostBarrierReaches) {
  for (const bool joined : {false, true}) {
    SimulatedLink link(Kind::coherent, kSmall, 0);
    ring::Sender sender(link.left().path, kSmall, joined);
    ring::Receiver receiver(link.right().path, kSmall, false);
    for (int i = 0; i < 2000; ++i) {
      ASSERT_TRUE(sender.try_send(kMessage));
      ASSERT_EQ(receiver.poll(), ring::Arrival::record);
      receiver.consume(kMessage.size());
    }
    const std::uint64_t request = fabric::word_at(link.left().path->inbox.data()).load();
    EXPECT_EQ(request, joined ? ring::kFenceWaived : ring::kNoRequest);
    receiver.sleeper().arm();
    ASSERT_TRUE(sender.try_send(kMessage));
    EXPECT_EQ(link.right().rings[0], 1U);
  }
}

}  // namespace
}  // namespace porpoise::test
