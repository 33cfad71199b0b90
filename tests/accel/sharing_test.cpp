// Several devices, programs and users.
#include "accel/client/choice.hpp"
#include "accel/client/inquiry.hpp"
#include "tests/accel/pool.hpp"
#include "tests/rig/needs.hpp"
#include "tests/rig/procfs.hpp"

namespace porpoise::test {
namespace {

constexpr uid_t kAlice = 61'001;
constexpr uid_t kBob = 61'002;

using Scheduling = TwoDevices;

Result<DeviceId> device_used_by(const Remote<accel::Pool>& pool) {
  return pool.call([](accel::Pool& own) {
    return scale_once(own).map([](const Receipt& receipt) { return receipt.device; });
  });
}

TEST_F(Scheduling, SpreadsManyThreadsAndFuturesOverBothDevices) {
  ok(scale_once(pool, kFarDevice));
  ok(scale_once(pool, kThirdDevice));
  std::mutex mutex;
  std::map<DeviceId, int> done;
  const auto work = [&](int factor) {
    for (int round = 0; round < 10; ++round) {
      Numbers first = counting(pool);
      Numbers second = counting(pool, 50'000);
      Future future = pool.submit(scaling(first, factor));
      const DeviceId device = ok(pool.run(scaling(second, -factor))).device;
      ok(future.get());
      EXPECT_TRUE(counts_in_steps_of(first, factor));
      EXPECT_TRUE(counts_in_steps_of(second, -factor));
      const std::lock_guard lock(mutex);
      ++done[device];
    }
  };
  std::vector<std::jthread> threads;
  for (int factor = 2; factor < 18; ++factor) {
    threads.push_back(in_background([&work, factor] { work(factor); }));
  }
  threads.clear();
  EXPECT_EQ(done.size(), 2U);
}

TEST(Choices, GoByLoadAndThenByWhoHoldsThePackage) {
  const Request request("a.b.c");
  const std::atomic<bool> never = false;
  const accel::detail::Errand errand(request, {}, {}, never);
  const auto first_of = [&](const std::vector<accel::Bid>& bids, std::uint64_t lot) {
    accel::detail::Offers offers;
    offers.emplace(kFar, accel::Offer{accel::Kernel{}, {}, bids});
    return choose(offers, errand, kAlice, lot).candidates.at(0).device.index;
  };
  std::set<int> drawn;
  for (std::uint64_t lot = 0; lot < 20; ++lot) {
    using enum accel::Warmth;
    EXPECT_EQ(first_of({{0, 1, loaded}, {1, 0, absent}}, lot), 1);
    EXPECT_EQ(first_of({{0, 2, absent}, {1, 2, loaded}, {2, 2, fetched}}, lot), 1);
    EXPECT_EQ(first_of({{0, 0, loaded}, {1, 5, absent, kAlice}, {2, 0, loaded, kBob}}, lot), 1);
    drawn.insert(first_of({{0, 1, loaded}, {1, 1, loaded}}, lot));
  }
  EXPECT_EQ(drawn.size(), 2U);
}

TEST_F(Scheduling, RestsOnWhatEachWorkerSaysOfItsLoadAndItsPackages) {
  const Session session = cluster.open(kNear);
  const accel::Probe probe{ask({"status"}).at("packages").at(0).at("checksum"), "scale"};
  const auto bid_of = [&](NodeId node) {
    Result<accel::Offer> offer;
    EXPECT_TRUE(eventually([&] {
      return (offer = accel::detail::ask_worker<accel::Offer>(session, node, probe)).has_value();
    }));
    return std::pair(offer->bids.at(0).load, offer->bids.at(0).warmth);
  };
  Numbers numbers = counting(pool);
  const Stopped stopped(warm_runner_of(kThirdDevice));
  EXPECT_EQ(bid_of(kFar), std::pair(0U, accel::Warmth::absent));
  EXPECT_EQ(bid_of(kThird), std::pair(0U, accel::Warmth::loaded));
  const Future stuck = pool.submit(scaling(numbers, 2).on(kThirdDevice));
  await_jobs("running");
  EXPECT_EQ(bid_of(kThird), std::pair(1U, accel::Warmth::loaded));
  // A worker that answers late is passed over, so this allows for a busy machine.
  const accel::Pool other = open();
  Numbers others = counting(other);
  EXPECT_TRUE(eventually([&] { return other.run(scaling(others, 1), 10s).has_value(); }));
}

TEST_F(Scheduling, AWithdrawnDeviceFinishesWhatRunsAndPassesOnWhatWaits) {
  admin({"withdraw", "--node", "12"});
  const pid_t worker = worker_of(kFar);
  const accel::Pool other = open();
  ok(scale_once(other));
  Numbers first = counting(pool);
  Numbers second = counting(other);
  std::optional<Stopped> stopped(warm_runner_of(kFarDevice));
  Future running = pool.submit(scaling(first, 2));
  await_jobs("running");
  Future waiting = other.submit(scaling(second, 2));
  await_jobs("waiting");
  admin({"lend", "--node", "12"});
  admin({"withdraw", "--node", "8"});
  EXPECT_EQ(ok(waiting.get()).device, kThirdDevice);
  stopped.reset();
  EXPECT_EQ(ok(running.get()).device, kFarDevice);
  EXPECT_TRUE(counts_in_steps_of(first, 2) && counts_in_steps_of(second, 2));
  EXPECT_TRUE(ends(worker));
}

TEST_F(Accelerators, RefuseAUserTooManyRequestsAndSurviveNonsense) {
  const Stopped stopped(warm_runner_of(kFarDevice));
  const Session session = cluster.open(kNear);
  const auto call = [&] {
    return ok(Channel::connect(session, kFar, local::kWorkerPort, {.max_message = 4096}));
  };
  std::vector<Channel> lanes;
  for (int count = 0; count < 128; ++count) {
    ok(accel::send(lanes.emplace_back(call()), accel::OpenLane{}));
  }
  EXPECT_TRUE(eventually([&] { return ok(pool.devices()).at(0).requests == 128; }));
  EXPECT_FAILS(scale_once(pool), Errc::limit_reached, "128 requests");

  const auto refusal_of = [](Channel& channel) {
    Result<accel::Pulse> answer;
    while (answer) {
      answer = accel::as_reply<accel::Pulse>(accel::receive(channel, kPatience));
    }
    return answer;
  };
  ok(accel::send(lanes[0], accel::Run{}));
  EXPECT_FAILS(refusal_of(lanes[0]), Errc::protocol_error, "out of turn");
  for (const auto& [bytes, code] :
       {std::pair(std::string("\1\0\377\0", 4), Errc::protocol_error),
        std::pair(std::string("\7\0\2\0", 4), Errc::version_mismatch)}) {
    Channel channel = call();
    ok(channel.send(std::as_bytes(std::span(bytes))));
    EXPECT_FAILS(refusal_of(channel), code);
  }
  lanes.clear();
  EXPECT_TRUE(eventually([&] { return ok(pool.devices()).at(0).requests == 0; }));
}

/// Users cannot share the folder in which the other tests keep what they have compiled.
struct OwnCaches {
  OwnCaches() { ::unsetenv("POCL_CACHE_DIR"); }
};

struct TwoUsers : private OwnCaches, Accelerators {};

TEST_F(TwoUsers, EachHaveAProcessOfTheirOwnWhichTheOthersCrashLeavesAlone) {
  NEEDS_ROOT();
  const auto alice = open_as(kAlice);
  const auto bob = open_as(kBob);
  ok(device_used_by(alice));
  const pid_t hers = runners_of(kFar).at(0);
  EXPECT_TRUE(status_field(hers, "Uid").starts_with("61001\t61001\t61001"));
  EXPECT_EQ(status_field(hers, "CapEff"), "0000000000000000");

  bob.call([](accel::Pool& own) {
    Numbers input = counting(own);
    Numbers output = counting(own);
    Numbers seen = counting(own);
    ok(own.run(Request("test.kernels.swap").arg(input).arg(output).arg(seen)));
    EXPECT_TRUE(counts_in_steps_of(seen, 0));
  });
  EXPECT_EQ(runners_of(kFar).size(), 2U);
  bob.call([](accel::Pool& own) {
    Numbers numbers = counting(own);
    EXPECT_FAILS(own.run(Request("test.kernels.crash").arg(numbers).arg(8)), Errc::kernel_failed);
  });
  EXPECT_EQ(runners_of(kFar), std::vector{hers});
  EXPECT_OK(device_used_by(alice));
}

TEST_F(TwoUsers, OneBorrowsADeviceUntilItIsReturned) {
  NEEDS_ROOT();
  const auto alice = open_as(kAlice);
  const auto bob = open_as(kBob);
  const auto borrow = [](accel::Pool& own) { return own.borrow(kFarDevice); };
  const auto give_back = [](accel::Pool& own) { return own.give_back(kFarDevice); };
  EXPECT_OK(alice.call(borrow));
  EXPECT_FAILS(bob.call(borrow), Errc::refused, "user 61001");
  EXPECT_FAILS(bob.call(give_back), Errc::permission_denied, "user 61001");
  EXPECT_FAILS(device_used_by(bob), Errc::refused, "user 61001 has borrowed 8:0");

  kill_and_wait(worker_of(kFar));
  admin({"lend", "--node", "12"});
  EXPECT_TRUE(eventually([&] { return ok(pool.devices()).size() == 2; }));
  EXPECT_EQ(ok(pool.devices()).at(0).borrower, kAlice);
  EXPECT_EQ(ok(device_used_by(bob)), kThirdDevice);
  EXPECT_TRUE(eventually([&] { return ok(device_used_by(alice)) == kFarDevice; }));

  admin({"withdraw", "--node", "12"});
  EXPECT_OK(alice.call(give_back));
  EXPECT_FAILS(alice.call(give_back), Errc::invalid_state, "nobody");
  EXPECT_OK(bob.call(borrow));
  admin({"return", "8:0"});
  EXPECT_EQ(ok(device_used_by(alice)), kFarDevice);
}

}  // namespace
}  // namespace porpoise::test
