// Running out of quota, descriptors, address space and lockable memory.
#include <fcntl.h>
#include <sys/resource.h>

#include "tests/rig/needs.hpp"
#include "tests/rig/procfs.hpp"
#include "tests/rig/steps.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

struct Quota : testing::Test, TwoNodes {
  Quota() : TwoNodes({.user_quota = "4M"}) {}

  Result<> take(std::size_t size) { return verdict(LocalSegment::create(near, kAnyId, size)); }
  bool frees(std::size_t size) {
    return eventually([&] { return take(size).has_value(); });
  }
};

struct Limits : testing::Test, TwoNodes {};

template <class Resource>
void set_limit(Resource resource, rlim_t value) {
  rlimit limit{};
  checked(::getrlimit(resource, &limit), "getrlimit");
  limit.rlim_cur = std::min(value, limit.rlim_max);
  checked(::setrlimit(resource, &limit), "setrlimit");
}

// Runs `attempt` with no descriptor to spare, then one, and so on, so that each of its steps is in
// turn the one that fails.
void starve(const std::function<Result<>()>& attempt) {
  constexpr rlim_t kLimit = 128;
  for (std::size_t spare = 0; spare < kLimit / 2; ++spare) {
    set_limit(RLIMIT_NOFILE, kLimit);
    std::vector<os::Fd> hoard;
    while (os::Fd next{::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)}) {
      hoard.push_back(std::move(next));
    }
    hoard.resize(hoard.size() - spare);
    const auto result = attempt();
    set_limit(RLIMIT_NOFILE, RLIM_INFINITY);
    if (result) {
      return;
    }
    ASSERT_TRUE(fails(result, Errc::limit_reached, {"ulimit -n"})) << spare << " to spare";
  }
  FAIL() << "no number of descriptors was enough";
}

TEST_F(Quota, IsSharedByAUsersProgramsOnANodeAndNamedWhenSpent) {
  auto segment = offer(cluster.start(kNear), 3 * kMiB);
  EXPECT_FAILS(take(2 * kMiB), Errc::quota_exceeded, "4 MiB", "--user-quota");
  EXPECT_OK(take(kMiB));
  const auto elsewhere = offer(far, 4 * kMiB);
  segment.reset();
  EXPECT_TRUE(frees(4 * kMiB));
}

TEST_F(Quota, CanBeSpentAgainAsSoonAsASegmentIsRemoved) {
  for (int round = 0; round < 100; ++round) {
    ASSERT_TRUE(succeeds(take(4 * kMiB))) << "round " << round;
  }
}

TEST_F(Quota, StaysChargedUntilAnImporterLetsGo) {
  auto segment = offer(near, 3 * kMiB);
  auto connection = connect_to(far);
  auto mapping = connection.make([](RemoteSegment& own) { return ok(own.map()); });
  {
    // A stopped importer cannot let go, as it would on hearing of the removal.
    const Stopped stopped(far.peer().pid());
    segment.remove();
    EXPECT_FAILS(take(3 * kMiB), Errc::quota_exceeded);
    EXPECT_GE(cluster.status(kNear).memory_bytes, 3 * kMiB);
  }
  mapping.reset();
  connection.reset();
  EXPECT_TRUE(frees(4 * kMiB));
}

TEST_F(Quota, CoversGroupsAndChannelRings) {
  const auto listener = make_listener(far);
  EXPECT_FAILS(Channel::connect(near, kFar, kPort, {.max_message = 2 * kMiB}), Errc::quota_exceeded,
               "quota");
  EXPECT_FAILS(RemoteSegment::join_group(near, kGroup, 5 * kMiB), Errc::quota_exceeded, "quota");
  EXPECT_TRUE(frees(4 * kMiB));
}

TEST_F(Quota, OfOneUserLeavesAnothersAlone) {
  NEEDS_ROOT();
  const auto first = offer(cluster.start(kNear, {}, {.user = User{61'001, 61'001}}), 4 * kMiB);
  cluster.start(kNear, {}, {.user = User{61'002, 61'002}}).call([](Session& session) {
    const auto segment = LocalSegment::create(session, kAnyId, 4 * kMiB);
    EXPECT_OK(segment);
    EXPECT_FAILS(LocalSegment::create(session, kAnyId, 1), Errc::quota_exceeded, "61002");
  });
}

TEST_F(Limits, OnDescriptorsGiveAnErrorAtEveryStepAndLeaveTheSessionWorking) {
  const auto segment = offer(near);
  const auto interrupt = ok(Interrupt::create(near, kInterrupt));
  const auto listener = ok(Listener::create(near, kPort));
  far.call(
      [](Session& session, const std::string& directory) {
        starve([&] { return verdict(Session::open({.node = kFar, .runtime_dir = directory})); });
        starve([&] { return verdict(LocalSegment::create(session, kSegment, kBlock)); });
        starve([&] { return verdict(Interrupt::create(session, kInterrupt)); });
        starve([&] { return verdict(WaitSet::create(session)); });
        starve([&] { return try_connect(session, kNear); });
        starve([&] { return verdict(RemoteInterrupt::connect(session, kNear, kInterrupt)); });
        starve([&] { return verdict(Channel::connect(session, kNear, kPort)); });
      },
      cluster.runtime_dir().string());
  EXPECT_TRUE(eventually([&] { return segment.connections() == 0; }));
}

TEST_F(Limits, OnTheOwnersDescriptorsTurnAClientAwayWithoutHangingIt) {
  const auto listener = make_listener(far);
  ok(Channel::connect(near, kFar, kPort));
  accept(listener);
  far.peer().call([] { set_limit(RLIMIT_NOFILE, 3); });
  auto channel = Channel::connect(near, kFar, kPort);
  const auto outcome = channel ? verdict(receive(*channel)) : verdict(channel);
  far.peer().call([] { set_limit(RLIMIT_NOFILE, RLIM_INFINITY); });
  ASSERT_FALSE(succeeds(outcome));
  EXPECT_NE(outcome.error().code(), Errc::timed_out);
  auto next = ok(Channel::connect(near, kFar, kPort));
  ok(next.send(pattern(8, 0)));
  drain(accept(listener), 8, 1);
}

TEST_F(Limits, OnAddressSpaceGiveAnError) {
  if (kSanitized) {
    GTEST_SKIP() << "sanitizers cannot run in a small address space";
  }
  far.call([](Session& session) {
    set_limit(RLIMIT_AS, (std::stoul(status_field(::getpid(), "VmSize")) << 10) + 8 * kMiB);
    const auto segment = LocalSegment::create(session, kSegment, 32 * kMiB);
    EXPECT_FAILS(segment ? verdict(segment->map()) : verdict(segment), Errc::out_of_memory);
  });
}

TEST_F(Limits, OnLockedMemoryAreNamedToARealTimeSession) {
  if (kSanitized) {
    GTEST_SKIP() << "sanitizers turn mlock into nothing";
  }
  // Root may lock any amount.
  const auto user = ::geteuid() == 0 ? std::optional(User{61'001, 61'001}) : std::nullopt;
  cluster.start(kNear, {.real_time = true}, {.user = user}).call([](Session& session) {
    set_limit(RLIMIT_MEMLOCK, kMiB);
    const auto segment = LocalSegment::create(session, kSegment, 2 * kMiB);
    EXPECT_FAILS(segment ? verdict(segment->map()) : verdict(segment), Errc::out_of_memory,
                 "ulimit -l");
  });
}

}  // namespace
}  // namespace porpoise::test
