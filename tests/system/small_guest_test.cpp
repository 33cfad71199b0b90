// What the library costs the program that it lives in: CPU, threads, signals and descriptors.
#include <algorithm>
#include <csignal>

#include "tests/rig/needs.hpp"
#include "tests/rig/procfs.hpp"
#include "tests/system/workload.hpp"

namespace porpoise::test {
namespace {

// A program that has made the library start every thread that it has: service, callbacks and DMA.
struct Busybody {
  explicit Busybody(const SessionOptions& options) : session(ok(Session::open(options))) {
    uses.exercise(1);
    expect_exercised(offerings, 1);
    Mailbox<Result<>> finished;
    const Buffer data(kBlock);
    ok(uses.queue.push(data, uses.segment, 0, [&](const Result<>& end) { finished.put(end); }));
    ok(finished.take());
  }

  Session session;
  Offerings offerings{session};
  Uses uses{session, kNear};
};

struct SmallGuest : testing::Test {
  SmallGuest() {
    // ThreadSanitizer starts a thread of its own along with the program's first.
    peer.call([] { in_background([] {}).join(); });
    EXPECT_TRUE(eventually([&] { return threads_of(peer.pid()).size() <= (kSanitized ? 2 : 1); }));
    own_threads = threads_of(peer.pid());
  }

  Remote<Busybody> start(std::vector<int> library_cpus = {}) {
    return peer.make([](const SessionOptions& options) { return Busybody(options); },
                     SessionOptions{.node = kNear,
                                    .runtime_dir = cluster.runtime_dir(),
                                    .library_cpus = std::move(library_cpus)});
  }

  std::vector<pid_t> library_threads() {
    auto threads = threads_of(peer.pid());
    std::erase_if(threads, [&](pid_t id) { return std::ranges::count(own_threads, id) > 0; });
    return threads;
  }

  // The signals from 1 to 31 in one of a thread's masks.
  static std::uint64_t signals(pid_t thread, const char* mask) {
    return std::stoull(status_field(thread, mask), nullptr, 16) & 0x7fff'ffff;
  }

  Cluster cluster{{.nodes = 1}};
  Peer peer;
  std::vector<pid_t> own_threads;
};

TEST_F(SmallGuest, BlocksSignalsInItsThreadsAndClaimsNone) {
  const auto dispositions = [&] {
    return std::array{signals(peer.pid(), "SigCgt"), signals(peer.pid(), "SigIgn"),
                      signals(peer.pid(), "SigBlk")};
  };
  const auto before = dispositions();
  const auto program = start();
  EXPECT_EQ(dispositions(), before);
  // Two signals cannot be blocked, and those that a thread raises on itself need not be.
  std::uint64_t exempt = 0;
  for (const int signal :
       {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGSYS}) {
    exempt |= 1U << (signal - 1);
  }
  ASSERT_GE(library_threads().size(), 2U);
  for (const pid_t thread : library_threads()) {
    EXPECT_EQ(signals(thread, "SigBlk") | exempt, 0x7fff'ffffU) << status_field(thread, "Name");
  }
}

TEST_F(SmallGuest, KeepsItsThreadsAndOnlyThoseOnTheCpusItIsGiven) {
  const auto cpus = allowed_cpus();
  NEEDS(cpus.size() >= 2, "two CPUs");
  const auto program = start({cpus.back()});
  ASSERT_GE(library_threads().size(), 2U);
  for (const pid_t thread : library_threads()) {
    EXPECT_EQ(allowed_cpus(thread), std::vector{cpus.back()}) << status_field(thread, "Name");
  }
  EXPECT_EQ(allowed_cpus(peer.pid()), cpus);
}

TEST_F(SmallGuest, LeavesNoThreadOrDescriptorBehind) {
  const std::size_t descriptors = descriptor_count(peer.pid());
  start().reset();
  EXPECT_TRUE(eventually([&] { return library_threads().empty(); }));
  EXPECT_TRUE(eventually([&] { return descriptor_count(peer.pid()) == descriptors; }));
}

TEST_F(SmallGuest, PassesNoDescriptorToProgramsThatAreStarted) {
  const auto inherited = [] { return run({"ls", "/proc/self/fd"}).out; };
  const std::string before = peer.call(inherited);
  const auto program = start();
  EXPECT_EQ(peer.call(inherited), before);
}

TEST_F(SmallGuest, UsesNoCpuWhileEveryKindOfWaiterIsIdle) {
  const auto program = start();
  const auto waiting = program.start([](Busybody& own) {
    auto channel = ok(Channel::connect(own.session, kNear, kPort));
    auto accepted = ok(own.offerings.listener.accept());
    auto set = ok(WaitSet::create(own.session));
    ok(set.add(0, accepted));
    WaitSet::Key key = 0;
    send_until_full(accepted, kBlock);
    const std::array waiters{in_background([&] { ok(own.offerings.interrupt.wait()); }),
                             in_background([&] { ok(own.offerings.data_interrupt.wait({})); }),
                             in_background([&] { ok(own.offerings.listener.accept()); }),
                             in_background([&] { ok(own.session.events().wait()); }),
                             in_background([&] { ok(accepted.send(Buffer(kBlock))); }),
                             in_background([&] {
                               ok(set.wait({&key, 1}));
                             })};
  });
  ASSERT_TRUE(eventually([&] { return library_threads().size() >= 8; }));
  // ThreadSanitizer's own thread wakes ten times a second.
  const auto allowance = kSanitized ? 1ms : 0ms;
  EXPECT_TRUE(eventually([&] {
    const auto before = cpu_time(peer.pid());
    std::this_thread::sleep_for(300ms);
    return cpu_time(peer.pid()) - before <= allowance;
  }));
  peer.kill();
}

}  // namespace
}  // namespace porpoise::test
