// The parts of sisci/os that hold logic of their own.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <fstream>
#include <thread>

#include "sisci/os/biased_lock.hpp"
#include "sisci/os/event_loop.hpp"
#include "sisci/os/host_memory.hpp"
#include "sisci/os/unix_socket.hpp"
#include "tests/rig/files.hpp"

namespace porpoise::test {
namespace {

using namespace std::chrono_literals;

TEST(SocketDirectory, ReplacesASocketWithoutAMomentInWhichItIsMissingOrHasAnotherMode) {
  using std::filesystem::perms;
  const TempDir dir;
  const auto sockets = os::SocketDirectory::open(dir.path());
  ASSERT_TRUE(sockets && sockets->listen("a.sock", 0666));
  std::atomic<bool> replacing = true;
  const std::jthread replacer([&] {
    for (int round = 0; round < 2000; ++round) {
      EXPECT_TRUE(sockets->listen("a.sock", 0666));
    }
    replacing = false;
  });
  while (replacing) {
    std::error_code missing;
    ASSERT_EQ(std::filesystem::status(dir.path() / "a.sock", missing).permissions(), perms{0666});
  }
}

TEST(BiasedLock, KeepsVisitorsAndTheResidentApart) {
  os::prepare_process_barrier();
  os::BiasedLock lock;
  volatile std::uint64_t count = 0;
  std::atomic<bool> visiting = true;
  std::uint64_t residents_share = 0;
  std::thread resident([&] {
    for (; visiting; ++residents_share) {
      const os::BiasedLock::Resident inside(lock);
      count = count + 1;
    }
  });
  constexpr std::uint64_t kVisits = 300;
  for (std::uint64_t visit = 0; visit < kVisits; ++visit) {
    const std::scoped_lock inside(lock);
    const std::uint64_t before = count;
    std::this_thread::sleep_for(20us);
    count = before + 1;
  }
  visiting = false;
  resident.join();
  EXPECT_EQ(count, residents_share + kVisits);
}

TEST(EventLoop, RunsTimersInOrderAndNeverOneThatWasDropped) {
  const auto loop = must(os::EventLoop::create());
  std::string order;
  auto dropped = loop->after(20ms, [&] { order += "x"; });
  const auto last = loop->after(40ms, [&] {
    order += "c";
    loop->stop();
  });
  loop->post([&] { order += "a"; });
  loop->post([&] {
    order += "b";
    dropped.reset();
  });
  loop->run();
  EXPECT_EQ(order.substr(order.find('a')), "abc");
}

TEST(EventLoop, DoesNotRunAHandlerThatAnotherHasJustRemoved) {
  const auto loop = must(os::EventLoop::create());
  const std::array bells{must(os::Doorbell::create()), must(os::Doorbell::create())};
  std::vector<os::EventLoop::Watch> watches;
  int runs = 0;
  for (const os::Doorbell& bell : bells) {
    bell.ring();
    watches.push_back(must(loop->watch(bell.descriptor(), [&] {
      ++runs;
      watches.clear();
      loop->stop();
    })));
  }
  loop->run();
  EXPECT_EQ(runs, 1);
}

TEST(Doorbell, RefusesAPeersDescriptorThatIsNoEventfd) {
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe2(pipe.data(), O_CLOEXEC), 0);
  const os::Fd reader(pipe[0]);
  EXPECT_FALSE(os::Doorbell::adopt(os::share(os::Fd(pipe[1]))));
  EXPECT_TRUE(os::Doorbell::adopt(must(os::Doorbell::create()).shared()));
}

TEST(AvailableMemory, IsTheLeastThatTheHostAndEachControlGroupLeave) {
  const TempDir root;
  const auto write = [&](const std::string& file, const char* text) {
    std::filesystem::create_directories((root.path() / file).parent_path());
    std::ofstream(root.path() / file) << text;
  };
  write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   8000 kB\n");
  write("proc/self/cgroup", "1:name=systemd:/elsewhere\n0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(os::available_memory(root.path()), 8000U << 10);

  write("sys/fs/cgroup/outer/memory.max", "5000\n");
  write("sys/fs/cgroup/outer/memory.current", "4000\n");
  write("sys/fs/cgroup/outer/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(os::available_memory(root.path()), 1300U);
}

}  // namespace
}  // namespace porpoise::test
