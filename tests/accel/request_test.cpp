// Requests, their arguments, and what is wrong with them.
#include <sys/wait.h>

#include "tests/accel/pool.hpp"

namespace porpoise::test {
namespace {

struct Point {
  float x, y;
};

using Requests = Accelerators;

TEST_F(Requests, RunOnAnotherNodeWhateverTheirSize) {
  for (const std::size_t size : {1000UL, 0UL, 1UL, 3'000'001UL, 1000UL}) {
    Numbers numbers = counting(pool, size);
    const Receipt receipt = ok(pool.run(scaling(numbers, -7)));
    EXPECT_TRUE(counts_in_steps_of(numbers, -7));
    EXPECT_EQ(receipt.device, kFarDevice);
    EXPECT_EQ(receipt.version, "1.9");
    EXPECT_EQ(receipt.attempts, 1U);
    EXPECT_GT(receipt.device_time, 0ns);
  }
}

TEST_F(Requests, MoveArraysOnlyInTheManifestsDirections) {
  Numbers input = counting(pool);
  Numbers output = ok(Numbers::copy_of(pool, std::vector(input.size(), 777)));
  Numbers seen = counting(pool);
  ok(pool.run(Request("test.kernels.swap").arg(input).arg(output).arg(seen)));
  EXPECT_TRUE(counts_in_steps_of(output, 1));
  EXPECT_TRUE(counts_in_steps_of(input, 1));
  EXPECT_TRUE(counts_in_steps_of(seen, 0));
}

TEST_F(Requests, TakeRecordsPartsOfVectorsAndScalarsOfOtherWidths) {
  auto points = ok(accel::Vector<Point>::create(pool, 10));
  ok(pool.run(Request("test.kernels.shift").arg(points, 1, 8).arg(Point{2, 3}).arg(0.5).arg(2LL)));
  for (std::size_t index = 0; index < points.size(); ++index) {
    const bool is_shifted = index != 0 && index != 9;
    EXPECT_EQ(points[index].x, is_shifted ? 1.0F : 0.0F);
    EXPECT_EQ(points[index].y, is_shifted ? 12.0F : 0.0F);
  }
}

TEST_F(Requests, WithWrongArgumentsAreRefusedWithTheSignature) {
  Numbers numbers = counting(pool, 8);
  auto reals = ok(accel::Vector<float>::create(pool, 8));
  auto points = ok(accel::Vector<Point>::create(pool, 8));
  Numbers foreign = counting(open());
  const Request scale("test.kernels.scale");
  const Request shift("test.kernels.shift");
  const std::vector<std::pair<Request, std::string>> cases{
      {Request(scale).arg(numbers),
       "takes 2 arguments, not 1; the manifest has scale(inout int "
       "values[], short factor)"},
      {Request(scale).arg(2).arg(2), "'values' must be a vector"},
      {Request(scale).arg(numbers).arg(numbers), "'factor' must be a scalar"},
      {Request(scale).arg(reals).arg(2), "vector of int, not of float"},
      {Request(scale).arg(numbers).arg(2.0), "must be a short, not a double"},
      {Request(scale).arg(numbers).arg(32'768), "cannot hold 32768"},
      {Request(scale).arg(numbers).arg(-32'769), "cannot hold -32769"},
      {Request(scale).arg(std::as_const(numbers)).arg(2), "must not be const"},
      {Request(scale).arg(numbers, 4, 5).arg(2), "past its vector's 8 elements"},
      {Request(scale).arg(numbers, 9).arg(2), "past its vector's 8 elements"},
      {Request(scale).arg(foreign).arg(2), "another Pool's"},
      {Request(shift).arg(points).arg(Point{}).arg(1.0).arg(3),
       "12 elements (4 * groups), but has 8"},
      {Request(shift).arg(points).arg(Point{}).arg(1.0).arg(-2), "cannot hold -2"},
      {Request(shift).arg(points).arg(1).arg(1.0).arg(2), "Point (8 bytes)"}};
  for (const auto& [request, complaint] : cases) {
    EXPECT_FAILS(pool.run(request), Errc::invalid_argument, "test.kernels.", complaint);
  }
  EXPECT_FAILS(Numbers::create(pool, SIZE_MAX / 2), Errc::out_of_memory);
  EXPECT_TRUE(runners_of(kFar).empty());
  EXPECT_OK(pool.run(Request(scale).arg(numbers).arg(-32'768)));
}

TEST_F(Requests, ForUnknownNamesSayWhatThereIs) {
  for (const char* name : {"", ".", "test.kernels", "test.kernels.", "other.kernels.scale"}) {
    EXPECT_FAILS(pool.run(Request(name)), Errc::not_found, "the packages are test.kernels");
  }
  EXPECT_FAILS(pool.run(Request("test.kernels.skale")), Errc::not_found, "skale", "scale, swap");
  EXPECT_FAILS(pool.run(Request("test.kernels.mark").version("2")), Errc::not_found, "it has 1.9");
}

TEST_F(Requests, FailAtOnceWithNoDeviceThatSuits) {
  const accel::Pool patient = open({.patience = 1h});
  EXPECT_FAILS(scale_once(patient, kThirdDevice), Errc::no_device, "no device 12:0");
  admin({"install",
         package_with({{"1.9", "2"}, {"[[kernel]]", "[device]\nname = '*FPGA*'\n[[kernel]]"}})});
  EXPECT_FAILS(scale_once(patient), Errc::no_device, "suits", "[device]");
  admin({"withdraw", "--node", "8"});
  EXPECT_FAILS(scale_once(patient), Errc::no_device, "porpoise accel lend");
  admin({"remove", "test.kernels", "--version", "2"});
  admin({"lend", "--node", "12"});
  EXPECT_EQ(ok(scale_once(patient)).device, kThirdDevice);
}

TEST_F(Requests, ThatDoNotBuildGetTheLogAndHarmNoOther) {
  EXPECT_FAILS(pool.run(Request("test.kernels.absent")), Errc::build_failed, "function absent");
  EXPECT_FAILS(pool.run(Request("test.kernels.miscounted")), Errc::build_failed, "takes 2",
               "lists 0");
  auto reals = ok(accel::Vector<float>::create(pool, 1));
  EXPECT_FAILS(pool.run(Request("test.kernels.mistyped").arg(reals)), Errc::build_failed,
               "int* in the function mark, but a float*");
  admin({"install", package_with({{"test.kernels", "test.wide"},
                                  {"global int* place", "global int4* place"},
                                  {"(global int* values", "(local int* values"}})});
  Numbers one = counting(pool, 1);
  EXPECT_FAILS(pool.run(Request("test.wide.mark").arg(one)), Errc::build_failed, "int4*");
  EXPECT_FAILS(pool.run(Request("test.wide.scale").arg(one).arg(2)), Errc::build_failed, "local");
  admin({"install", package_with({{"test.kernels", "test.broken"}, {"*= factor", "*= fuctor"}})});
  Numbers numbers = counting(pool);
  EXPECT_FAILS(pool.run(Request("test.broken.scale").arg(numbers).arg(2)), Errc::build_failed,
               "device 8:0", "\n", ":5:", "undeclared identifier 'fuctor'");
  EXPECT_OK(scale_once(pool));
}

TEST_F(Requests, ThatCrashOrOverrunChangeNoVectorAndThePoolServesOn) {
  Numbers numbers = counting(pool);
  const pid_t worker = worker_of(kFar);
  EXPECT_FAILS(pool.run(Request("test.kernels.crash").arg(numbers).arg(8)), Errc::kernel_failed,
               "crashed with");
  EXPECT_FAILS(pool.run(Request("test.kernels.forever").arg(numbers)), Errc::time_limit, "0.2 s");
  EXPECT_TRUE(counts_in_steps_of(numbers, 1));
  EXPECT_OK(scale_once(pool));
  EXPECT_EQ(worker_of(kFar), worker);
  EXPECT_EQ(runners_of(kFar).size(), 1U);
  EXPECT_EQ(ask({"accel", "list"}).at("devices").at(0).at("outcomes"),
            (nlohmann::json{{"done", 1}, {"kernel_failed", 1}, {"time_limit", 1}}));
}

TEST_F(Requests, AreBoundedTimeOutAndEndWithTheirPool) {
  const pid_t runner = warm_runner_of(kFarDevice);
  std::optional<accel::Pool> small = open({.patience = kPatience, .backlog = 3});
  ok(scale_once(*small));
  Numbers numbers = counting(*small);
  std::vector<Future> futures(3);
  {
    const Stopped stopped(runner);
    EXPECT_FAILS(small->run(scaling(numbers, 2), 50ms), Errc::timed_out);
    for (Future& future : futures) {
      Numbers passing = counting(*small);
      future = small->submit(scaling(passing, 2));
    }
    EXPECT_FAILS(small->submit(scaling(numbers, 2)).get(), Errc::limit_reached, "3 requests");
    small.reset();
  }
  for (Future& future : futures) {
    EXPECT_FAILS(future.get(), Errc::cancelled);
  }
  EXPECT_OK(scale_once(pool));
  EXPECT_TRUE(counts_in_steps_of(numbers, 1));
}

TEST_F(Requests, AreRefusedInAForkedChild) {
  Numbers numbers = counting(pool);
  ok(pool.submit(scaling(numbers, 2)).get());
  const pid_t child = ::fork();
  if (child == 0) {
    const bool is_refused = pool.run(scaling(numbers, 2)).error().code() == Errc::invalid_state;
    std::ignore = accel::Pool(std::move(pool));
    ::_exit(is_refused ? 0 : 1);
  }
  EXPECT_EQ(wait_for_child(child), 0);
  EXPECT_OK(scale_once(pool));
}

}  // namespace
}  // namespace porpoise::test
