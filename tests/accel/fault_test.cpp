// Requests outlive the processes, nodes and links that they were given to.
#include <csignal>
#include <fstream>

#include "tests/accel/pool.hpp"

namespace porpoise::test {
namespace {

/// A request whose runner on kFar is stopped in the middle of it, with a second device to go to.
struct StuckRequest : Accelerators {
  StuckRequest() {
    await_jobs("running");
    admin({"lend", "--node", "12"});
  }

  void expect_it_runs_again() {
    EXPECT_EQ(ok(future.get()).attempts, 2U);
    EXPECT_TRUE(counts_in_steps_of(numbers, 5));
  }

  const pid_t worker = worker_of(kFar);
  const pid_t runner = warm_runner_of(kFarDevice);
  std::optional<Stopped> stopped{runner};
  Numbers numbers = counting(pool);
  Future future = pool.submit(scaling(numbers, 5));
};

TEST_F(StuckRequest, RunsAgainWhenItsRunnerIsKilled) {
  ::kill(runner, SIGKILL);
  expect_it_runs_again();
}

TEST_F(StuckRequest, RunsAgainWhenItsWorkerDiesAndTheWorkerIsReplaced) {
  kill_and_wait(worker);
  expect_it_runs_again();
  EXPECT_TRUE(ends(runner));
  EXPECT_OK(scale_once(pool, kFarDevice));
}

TEST_F(StuckRequest, RunsElsewhereWhenItsNodeDies) {
  cluster.link_down(kFar);
  cluster.kill_manager(kFar);
  kill_and_wait(worker);
  expect_it_runs_again();
  EXPECT_EQ(ok(scale_once(pool)).device, kThirdDevice);
}

TEST_F(StuckRequest, IsNotSpoiledByANodeThatWasGivenUpAndComesBack) {
  cluster.link_down(kFar);
  expect_it_runs_again();
  cluster.link_up(kFar);
  std::fill(numbers.begin(), numbers.end(), 0);
  stopped.reset();
  await_jobs("running", 0);
  EXPECT_OK(scale_once(pool, kFarDevice));
  EXPECT_TRUE(counts_in_steps_of(numbers, 0));
}

TEST_F(StuckRequest, OutlivesALinkThatFlaps) {
  cluster.link_down(kFar);
  cluster.link_up(kFar);
  stopped.reset();
  EXPECT_OK(future.get());
  EXPECT_TRUE(counts_in_steps_of(numbers, 5));
}

TEST_F(StuckRequest, RunsElsewhereWhenItsWorkerFallsSilent) {
  const Stopped silent(worker);
  expect_it_runs_again();
}

using PoolFaults = Accelerators;

TEST_F(PoolFaults, AStoppedWorkerIsAnErrorInTheEndIfThereIsNoOther) {
  const accel::Pool hasty = open({.patience = 200ms});
  ok(scale_once(pool));
  const Stopped silent(worker_of(kFar));
  EXPECT_FAILS(scale_once(hasty), Errc::no_device, "node 8 does not answer");
}

TEST_F(PoolFaults, RequestsGoOnWithoutTheNodeManagersAndTheWorkerOutlivesItsOwn) {
  const pid_t worker = worker_of(kFar);
  Numbers numbers = counting(pool);
  ok(pool.run(scaling(numbers, 2)));
  cluster.kill_manager(kFar);
  cluster.kill_manager(kNear);
  ok(pool.run(scaling(numbers, 2)));
  EXPECT_TRUE(counts_in_steps_of(numbers, 4));
  cluster.up();
  EXPECT_OK(scale_once(open()));
  EXPECT_TRUE(eventually([&] { return ask({"status"}).at("nodes").at(1).contains("pool"); }));
  EXPECT_EQ(worker_of(kFar), worker);
  EXPECT_TRUE(exits(cluster.porpoise({"local", "down"}), 0));
  EXPECT_TRUE(ends(worker));
  EXPECT_TRUE(eventually([&] { return names_in(cluster.runtime_dir()).empty(); }));
}

using Packages = Accelerators;

int mark_of(const accel::Pool& pool, const std::string& version = "") {
  Numbers place = counting(pool, 1);
  ok(pool.run(Request("test.kernels.mark").arg(place).version(version)));
  return place[0];
}

TEST_F(Packages, AreUsedInTheirHighestVersionFromTheMomentThatItIsInstalled) {
  EXPECT_EQ(mark_of(pool), 1);
  const std::string changed = package_with({{"MARK=1", "MARK=2"}});
  EXPECT_TRUE(exits(cluster.porpoise({"accel", "install", changed}), 1, {"raise the version"}));
  admin(
      {"install",
       package_with({{"MARK=1", "MARK=2"}, {"1.9", "1.10"}, {"typedef", "\xef\xbb\xbftypedef"}})});
  EXPECT_EQ(mark_of(pool), 2);
  EXPECT_EQ(mark_of(pool, "1.9"), 1);
  admin({"remove", "test.kernels", "--version", "1.10"});
  EXPECT_EQ(mark_of(pool), 1);
  admin({"remove", "test.kernels"});
  EXPECT_FAILS(scale_once(pool), Errc::not_found, "no package is installed");
}

TEST_F(Packages, MayHoldADevicesBinary) {
  const std::string folder = package_with(
      {{"1.9", "2"},
       {"source = \"kernels.cl\"", "binary = 'kernels.bin'"},
       {"options = \"-D MARK=1\"", "[device]\nname = '" + ok(pool.devices()).at(0).name + "'"}});
  std::ofstream(folder + "/mark.cl") << "kernel void mark(global int* place) { *place = 42; }";
  const Outcome made =
      run({this_executable().parent_path() / "compile_kernels", folder + "/mark.cl"});
  ASSERT_EQ(made.status, 0) << made.err;
  std::ofstream(folder + "/kernels.bin") << "This is no binary.";
  admin({"install", folder});
  EXPECT_FAILS(scale_once(pool), Errc::build_failed, "CL_INVALID_BINARY");
  admin({"remove", "test.kernels"});
  std::ofstream(folder + "/kernels.bin") << made.out;
  admin({"install", folder});
  EXPECT_EQ(mark_of(pool), 42);
}

TEST_F(Packages, WhoseCodeIsDamagedAtTheManagerNeverRunAndCanBeMended) {
  const std::string folder =
      package_with({{"1.9", "2"}, {"typedef", std::string(200'000, ' ') + "typedef"}});
  admin({"install", folder});
  std::fstream(cluster.runtime_dir() / "peers/manager/packages/test.kernels@2/code") << '\t';
  EXPECT_FAILS(scale_once(pool), Errc::protocol_error, "checksum", "install it again");
  admin({"install", folder});
  EXPECT_TRUE(eventually([&] { return scale_once(pool).has_value(); }));
}

}  // namespace
}  // namespace porpoise::test
