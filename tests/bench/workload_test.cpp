// What becomes of a workload whose data or other side goes wrong.
#include <sys/wait.h>

#include <csignal>

#include "bench/child.hpp"
#include "bench/phases.hpp"
#include "bench/plan.hpp"
#include "bench/workloads/workloads.hpp"
#include "tests/rig/cluster.hpp"
#include "tests/rig/expect.hpp"

namespace porpoise::bench {
namespace {

using namespace std::chrono_literals;
using test::kFar;
using test::kNear;
using test::ok;

class Workloads : public testing::Test {
 protected:
  [[nodiscard]] Result<Figures> launch_briefly(const Workload& workload,
                                               std::size_t size = 8) const {
    return launch(workload, {.size = size, .duration = 10ms}, placement());
  }

  [[nodiscard]] Placement placement() const {
    return {.runtime_dir = cluster_.runtime_dir(),
            .leader_node = kNear,
            .follower_node = kFar,
            .cpus = ok(choose_cpus())};
  }

  // One side in a process of its own, as the C API needs, with no launcher to end it.
  [[nodiscard]] Child start_side(const Workload& workload, Parameters parameters, Role role) const {
    parameters.port = Port{1};
    parameters.shared_cpu = true;
    return ok(Child::start(role == Role::leader ? kNear : kFar,
                           [&] { return run_side(workload, parameters, placement(), role); }));
  }

  // Runs both sides as threads, with no launcher to end either, and returns the leader's result.
  [[nodiscard]] Result<Figures> run_unsupervised(const Workload& workload,
                                                 const Parameters& leader_parameters,
                                                 const Parameters& follower_parameters) const {
    const auto run_side = [&](NodeId node, NodeId peer, Role role,
                              const Parameters& parameters) -> Result<Figures> {
      const Session session = cluster_.open(node);
      auto side = TRY(Side::join(session, peer, role, parameters));
      return workload.run(side);
    };
    Result<Figures> followed;
    auto follower = test::in_background(
        [&] { followed = run_side(kFar, kNear, Role::follower, follower_parameters); });
    auto led = run_side(kNear, kFar, Role::leader, leader_parameters);
    follower.join();
    EXPECT_FALSE(led && !followed) << "the leader has figures, though the follower failed";
    return !followed && followed.error().code() == Errc::protocol_error ? followed : led;
  }

  test::Cluster cluster_;
};

TEST_F(Workloads, EachThatCarriesDataFailsOnOtherDataThanItExpects) {
  for (const Trial& trial : ok(plan({.sizes = "100"}))) {
    if (trial.test->sizes.empty()) {
      continue;
    }
    SCOPED_TRACE(title(trial));
    Parameters parameters = trial.parameters;
    parameters.port = Port{1};
    parameters.shared_cpu = true;
    Parameters other_data = parameters;
    other_data.seed = parameters.seed + 12345;
    EXPECT_FAILS(run_unsupervised(trial.workload, parameters, other_data), Errc::protocol_error,
                 "corrupt payload");
  }
}

TEST_F(Workloads, EachOfTheCApiFailsOnOtherDataThanItExpects) {
  for (const Trial& trial : ok(plan({.kind = "sisci", .sizes = "100"}))) {
    if (trial.test->sizes.empty()) {
      continue;
    }
    SCOPED_TRACE(title(trial));
    Parameters other_data = trial.parameters;
    other_data.seed += 12345;
    Child follower = start_side(trial.workload, other_data, Role::follower);
    const auto led = start_side(trial.workload, trial.parameters, Role::leader).finish();
    const auto followed = follower.finish();
    ASSERT_FALSE(led.has_value());
    EXPECT_FAILS(led.error().code() == Errc::protocol_error ? led : followed, Errc::protocol_error,
                 "corrupt payload");
  }
}

TEST_F(Workloads, AWrongByteInTheMiddleOfLongMessagesFailsTheRun) {
  Workload workload = channel_throughput();
  workload.run = [honest = workload.run](Side& side) -> Result<Figures> {
    if (!side.leads()) {
      return honest(side);
    }
    auto channel = TRY(side.open_channel());
    const Buffer message(side.parameters().size);
    const auto spoil = [&](const Phase& phase, const Payload& payload) -> Result<Nanoseconds> {
      TRY(side.meet());
      for (std::uint64_t serial = phase.first; serial < phase.end; ++serial) {
        payload.write(message.bytes(), serial);
        message.bytes()[2500] ^= std::byte{1};
        TRY(channel.send(message.bytes()));
      }
      TRY(side.meet());
      return 1ms;
    };
    return Figures{.operations = TRY(run_phases(side, Scrutiny::ends, spoil))};
  };
  EXPECT_FAILS(launch_briefly(workload, 5000), Errc::protocol_error, "node 8", "byte 2500 of 5000");
}

TEST_F(Workloads, TheLauncherReportsAKilledSideAndEndsTheOther) {
  for (const bool kill_leader : {true, false}) {
    const Workload workload{.run = [kill_leader](Side& side) -> Result<Figures> {
      TRY(side.meet());
      if (side.leads() == kill_leader) {
        std::raise(SIGKILL);
      }
      std::this_thread::sleep_for(1h);
      return Figures{};
    }};
    const auto result = launch_briefly(workload);
    EXPECT_FAILS(result, Errc::system, kill_leader ? "node 4" : "node 8", "signal 9");
  }
}

TEST_F(Workloads, ASideNoticesByItselfThatTheOtherDied) {
  for (const Trial& trial : ok(plan({.sizes = "64", .parameters = {.duration = 1h}}))) {
    SCOPED_TRACE(title(trial));
    Parameters parameters = trial.parameters;
    parameters.port = Port{1};
    parameters.shared_cpu = true;
    const auto run_side = [&](NodeId node, NodeId peer, Role role, const auto& when_joined) {
      const Session session = cluster_.open(node);
      auto side = ok(Side::join(session, peer, role, parameters));
      when_joined();
      return trial.workload.run(side);
    };
    const pid_t follower = ::fork();
    ASSERT_GE(follower, 0);
    if (follower == 0) {
      // The alarm's default action kills the process in mid-traffic.
      std::ignore = run_side(kFar, kNear, Role::follower, [] { ::ualarm(50'000, 0); });
      ::_exit(EXIT_FAILURE);
    }
    EXPECT_FALSE(run_side(kNear, kFar, Role::leader, [] {}).has_value());
    int status = 0;
    ::waitpid(follower, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM);
  }
}

TEST_F(Workloads, ASideOfTheCApiNoticesByItselfThatTheOtherDied) {
  for (const Trial& trial :
       ok(plan({.kind = "sisci", .sizes = "64", .parameters = {.duration = 1h}}))) {
    SCOPED_TRACE(title(trial));
    Workload doomed = trial.workload;
    doomed.run = [&](Side& side) {
      ::ualarm(50'000, 0);
      return trial.workload.run(side);
    };
    Child follower = start_side(doomed, trial.parameters, Role::follower);
    const auto led = start_side(trial.workload, trial.parameters, Role::leader).finish();
    ASSERT_FALSE(led.has_value());
    EXPECT_TRUE(may_be_a_consequence(led.error())) << led.error();
    EXPECT_FAILS(follower.finish(), Errc::system, "signal 14");
  }
}

}  // namespace
}  // namespace porpoise::bench
