// The queue of a device, with simulated programs and a simulated clock.
#include "accel/worker/fair_queue.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace porpoise::accel {
namespace {

using namespace std::chrono_literals;
using Span = FairQueue::Span;
using Ticket = FairQueue::Ticket;
using Time = FairQueue::Time;

struct Habit {
  Span run;
  unsigned threads = 1;  ///< Each waits for its answer.
  Span think{};
  Span elsewhere{};  ///< For each request.
  Span begins{};
};

/// The share of 100 s that the device works for each user.
std::vector<double> shares_of(const std::vector<Habit>& users, Span from = {}) {
  const Time start(1h);
  FairQueue queue;
  std::multimap<Time, uid_t> arrivals;
  for (uid_t user = 0; user < users.size(); ++user) {
    for (unsigned thread = 0; thread < users[user].threads; ++thread) {
      arrivals.emplace(start + users[user].begins, user);
    }
  }
  std::vector<double> shares(users.size());
  const auto arrive_until = [&](Time now) {
    for (; !arrivals.empty() && arrivals.begin()->first <= now; arrivals.erase(arrivals.begin())) {
      const auto [time, user] = *arrivals.begin();
      queue.add(user, Ticket{user}, users[user].elsewhere, time);
    }
  };
  for (Time now = start; now < start + from + 100s;) {
    arrive_until(now);
    if (const std::optional<Ticket> next = queue.take_next(now)) {
      const auto user = static_cast<uid_t>(*next);
      shares[user] +=
          now >= start + from ? std::chrono::duration<double>(users[user].run) / 100s : 0;
      arrive_until(now += users[user].run);
      queue.charge(users[user].run, now);
      arrivals.emplace(now + users[user].think, user);
    } else {
      const auto hold = queue.hold(now);
      now = std::min(arrivals.begin()->first, hold ? hold->until : Time::max());
    }
  }
  return shares;
}

TEST(FairQueue, GivesEqualTimeWhateverTheRequestsAndTheirNumber) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::minstd_rand dice(seed + 1);
    std::vector<Habit> users(2 + dice() % 4);
    for (Habit& user : users) {
      user = {.run = 5ms * (1 + dice() % 40),
              .threads = static_cast<unsigned>(dice() % 2 == 0 ? 1 : 1 + dice() % 30),
              .think = 100us * (dice() % 10)};
    }
    const std::vector<double> shares = shares_of(users);
    const auto [least, most] = std::ranges::minmax(shares);
    EXPECT_LT(most, 1.03 * least) << "seed " << seed;
    EXPECT_GT(least * static_cast<double>(users.size()), 0.8) << "seed " << seed;
  }
}

TEST(FairQueue, StopsHoldingTheDeviceForAUserWhoKeepsComingLate) {
  const std::vector<double> shares = shares_of({{.run = 40ms, .think = 100ms}, {10ms, 4}});
  EXPECT_GT(shares[0] + shares[1], 0.995);
}

TEST(FairQueue, LetsNobodySaveUpTimeOrPayForWhatNobodyElseWanted) {
  const std::vector<double> shares =
      shares_of({{10ms, 4}, {.run = 10ms, .threads = 4, .begins = 50s}}, 50s);
  EXPECT_NEAR(shares[0], 0.5, 0.01);
  EXPECT_NEAR(shares[1], 0.5, 0.01);
}

TEST(FairQueue, CountsWhatAUserHasHadElsewhereButStarvesNobody) {
  std::vector<double> shares =
      shares_of({{10ms, 4}, {.run = 10ms, .threads = 4, .elsewhere = 20ms}});
  EXPECT_NEAR(shares[0], 3 * shares[1], 0.02);
  shares = shares_of({{10ms, 4}, {.run = 10ms, .threads = 4, .elsewhere = 1h}});
  EXPECT_GT(shares[1], 0.009);
}

TEST(FairQueue, DoesNotChargeAUserTwiceForHavingBeenElsewhere) {
  FairQueue queue;
  const Time now(1h);
  const auto run_first_user = [&] {
    queue.add(1, Ticket{1}, {}, now);
    EXPECT_EQ(queue.take_next(now), Ticket{1});
    queue.charge(100ms, now);
  };
  for (int turn = 0; turn < 50; ++turn) {
    run_first_user();
  }
  queue.add(1, Ticket{1}, {}, now);
  queue.add(2, Ticket{2}, 4s, now);
  EXPECT_EQ(queue.take_next(now), Ticket{2});
}

TEST(FairQueue, KeepsAUsersOrderAndForgetsWhatIsRemoved) {
  FairQueue queue;
  for (const unsigned ticket : {1U, 2U, 3U}) {
    queue.add(7, Ticket{ticket}, {}, {});
  }
  queue.remove(7, Ticket{2});
  EXPECT_EQ(queue.take_next({}), Ticket{1});
  EXPECT_EQ(queue.take_next({}), Ticket{3});
  EXPECT_EQ(queue.take_next({}), std::nullopt);
}

}  // namespace
}  // namespace porpoise::accel
