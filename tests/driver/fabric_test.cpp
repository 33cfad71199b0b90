// What the ntb fabric does beyond the contract, between two guests.
#include <fcntl.h>

#include <fstream>

#include "tests/rig/hosts.hpp"
#include "tests/rig/steps.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

struct Ntb : testing::Test, TwoNodes {
  Ntb() : TwoNodes({.fabric = "ntb"}) {}
};

// These need porpoise_test_dma, loaded before the manager started.
struct Engine : Ntb {
  ~Engine() override {
    set("fail", false);
    set("hang", false);
  }

  static void set(const std::string& parameter, bool value) {
    std::ofstream("/sys/module/porpoise_test_dma/parameters/" + parameter) << value;
  }

  Remote<LocalSegment> segment = offer(far, 3 * kMiB);
  RemoteSegment connection = connect_to(near);
  DmaQueue queue = ok(DmaQueue::create(near));
};

using LargePool = Ntb;

constexpr const char* kLink = "/sys/class/porpoise/link0.0";

std::uint64_t counter(const std::string& name) {
  return std::stoull(read_file(std::filesystem::path(kLink) / "counters" / name));
}

std::uint64_t pool_used() {
  return std::stoull(read_file("/sys/class/misc/porpoise/pool_used_bytes"));
}

/// What the CPU's page table entry says, by way of porpoise_test_memory_type.
std::string memory_type(const std::byte* address) {
  [[maybe_unused]] const std::byte touched = *static_cast<const volatile std::byte*>(address);
  const os::Fd probe(checked(::open("/sys/kernel/debug/porpoise_memory_type", O_RDONLY), "open"));
  std::array<char, 32> type{};
  checked(static_cast<int>(
              ::pread(probe.get(), type.data(), type.size() - 1, std::bit_cast<off_t>(address))),
          "pread");
  return type.data();
}

bool reads_as_ones(const Mapping& mapping) {
  return mapping.load(0) == UINT64_MAX && mapping.load(mapping.size() - 8) == UINT64_MAX;
}

void send_signal(const Peer& peer, const std::string& name) {
  EXPECT_TRUE(exits(run({"ssh", peer.host(), "kill -" + name, text(peer.pid())}), 0));
}

TEST_F(Ntb, MapsRemoteMemoryWriteCombinedAndLocalMemoryCached) {
  const auto theirs = offer(far, 4 * kMiB);
  const auto ours = offer(near);
  const auto connection = connect_to(near);
  const auto own_connection = connect_to(near, kNear);
  const auto remote = ok(connection.map());
  EXPECT_EQ(memory_type(remote.data()), "write-combining");
  EXPECT_EQ(memory_type(remote.data() + remote.size() - 1), "write-combining");
  EXPECT_EQ(memory_type(ok(ours.map()).data()), "write-back");
  EXPECT_EQ(memory_type(ok(own_connection.map()).data()), "write-back");
  cluster.link_down(kFar);
  EXPECT_EQ(memory_type(remote.data()), "write-back");
  cluster.link_up(kFar);
  EXPECT_EQ(memory_type(remote.data()), "write-combining");
}

TEST_F(Ntb, SwapsMappingsForADummyPageWhileTheLinkIsDown) {
  const auto segment = offer(far);
  fill(segment, 1);
  const auto connection = connect_to(near);
  const auto mapping = ok(connection.map({.prefault = true}));
  const std::uint64_t downs = counter("link_downs");
  for (const NodeId end : {kNear, kFar}) {
    cluster.link_down(end);
    EXPECT_TRUE(reads_as_ones(mapping));
    fill(mapping.bytes(), 2);
    cluster.link_up(end);
    EXPECT_TRUE(has_pattern(mapping.bytes(), 1));
  }
  EXPECT_EQ(counter("link_downs"), downs + 2);
}

TEST_F(Ntb, EndsConnectionsHarmlesslyWhenTheDeviceIsRemoved) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  const auto mapping = ok(connection.map({.prefault = true}));
  const auto sequence = ok(Sequence::create(connection));
  const std::string device = canonical(std::filesystem::path(kLink) / "device").filename();
  std::ofstream("/sys/bus/ntb/drivers/porpoise_ntb/unbind") << device;
  EXPECT_TRUE(reads_as_ones(mapping));
  EXPECT_NE(sequence.check(), SequenceStatus::ok);
  EXPECT_FAILS(try_connect(near), Errc::link_down, "not bound");
  EXPECT_TRUE(eventually([&] { return sequence.check() == SequenceStatus::disconnected; }));
  std::ofstream("/sys/bus/ntb/drivers/porpoise_ntb/bind") << device;
  ASSERT_TRUE(eventually([&] { return try_connect(near).has_value(); }));
  fill(mapping.bytes(), 1);
  EXPECT_TRUE(all_zero(contents(segment)));
}

TEST_F(Ntb, TakesMemoryBackFromAStoppedImporterOnlyByForce) {
  const std::uint64_t before = pool_used();
  auto segment = offer(near);
  const auto connection = connect_to(far);
  const auto mapping = connection.make([](RemoteSegment& own) { return ok(own.map()); });
  EXPECT_EQ(next_event(segment).kind, EventKind::connected);
  send_signal(far.peer(), "STOP");
  ok(segment.withdraw(Withdraw::force));
  segment.remove();
  EXPECT_TRUE(eventually([&] { return pool_used() == before; }));
  const auto successor = offer(near);
  send_signal(far.peer(), "CONT");
  mapping.call([](Mapping& own) { fill(own.bytes(), 1); });
  EXPECT_TRUE(all_zero(ok(successor.map()).bytes()));
}

TEST_F(Ntb, RevokesDuringAnOutageBeforeTheLinkReturns) {
  auto segment = offer(near);
  const auto own = ok(segment.map());
  const auto connection = connect_to(far);
  const auto mapping = connection.make([](RemoteSegment& given) { return ok(given.map()); });
  EXPECT_EQ(next_event(segment).kind, EventKind::connected);
  cluster.link_down(kNear);
  ok(segment.withdraw(Withdraw::force));
  const auto writer = connection.start(
      [](RemoteSegment& given, Mapping& window) {
        for (auto sequence = ok(Sequence::create(given));
             sequence.start() != SequenceStatus::disconnected;) {
          window.publish(0, 1);
        }
      },
      mapping);
  cluster.link_up(kNear);
  writer.get();
  EXPECT_TRUE(all_zero(own.bytes()));
}

TEST_F(Ntb, TakesMemoryBackFromTheChildOfADeadImporter) {
  const std::uint64_t before = pool_used();
  auto segment = offer(near);
  const auto importer = cluster.start(kFar);
  const auto connection = connect_to(importer);
  const pid_t child = connection.call([](RemoteSegment& given) {
    const auto mapping = ok(given.map());
    const pid_t forked = checked(::fork(), "fork");
    if (forked == 0) {
      ::close_range(0, ~0U, 0);
      std::this_thread::sleep_for(2 * kPatience);
      ::_exit(0);
    }
    return forked;
  });
  importer.peer().kill();
  EXPECT_EQ(next_event(segment).kind, EventKind::connected);
  EXPECT_EQ(next_event(segment).kind, EventKind::lost);
  segment.remove();
  EXPECT_TRUE(eventually([&] { return pool_used() == before; }));
  EXPECT_TRUE(exits(run({"ssh", far.peer().host(), "kill", text(child)}), 0));
}

TEST_F(Ntb, ReusesNoMemoryOfADeadOwnerWhileAPeerCanWriteToIt) {
  const std::uint64_t before = pool_used();
  const auto owner = cluster.start(kNear);
  const auto segment = offer(owner);
  auto connection = connect_to(far);
  auto mapping = connection.make([](RemoteSegment& own) { return ok(own.map()); });
  owner.peer().kill();
  EXPECT_EQ(next_event(connection).kind, EventKind::lost);
  EXPECT_EQ(pool_used(), before + kBlock);
  {
    const auto successor = offer(near);
    mapping.call([](Mapping& own) { fill(own.bytes(), 1); });
    EXPECT_TRUE(all_zero(ok(successor.map()).bytes()));
  }
  // Nor on the word of a peer that cannot be heard.
  cluster.link_down(kNear);
  far.peer().kill();
  EXPECT_FALSE(eventually([&] { return pool_used() == before; }, 10 * kMoment));
  cluster.link_up(kNear);
  EXPECT_TRUE(eventually([&] { return pool_used() == before; }));
}

TEST_F(Ntb, KeepsAllocationsGrantsAndGroupsAcrossRestartsOfBothManagers) {
  const auto segment = offer(near);
  const auto connection = connect_to(far);
  auto ends = open_channel(near, far);
  const auto member =
      far.make([](Session& own) { return ok(RemoteSegment::join_group(own, kGroup, kBlock + 1)); });
  const std::uint64_t charged = cluster.status(kNear).memory_bytes;
  cluster.kill_manager(kNear);
  cluster.kill_manager(kFar);

  connection.call([](RemoteSegment& own) { ok(own.put(0, pattern(kBlock, 1))); });
  member.call([](RemoteSegment& own) { ok(own.put(0, pattern(kBlock + 1, 2))); });
  send(ends.far, pattern(100, 3));
  EXPECT_TRUE(same_bytes(ok(receive(ends.near)), pattern(100, 3)));

  cluster.up();
  EXPECT_EQ(cluster.status(kNear).memory_bytes, charged);
  ASSERT_TRUE(eventually([&] { return try_connect(far).has_value(); }));
  EXPECT_TRUE(has_pattern(contents(connect_to(far)), 1));
  ASSERT_TRUE(eventually([&] { return RemoteSegment::join_group(near, kGroup, 0).has_value(); }));
  EXPECT_TRUE(
      same_bytes(contents(ok(RemoteSegment::join_group(near, kGroup, 0))), pattern(kBlock + 1, 2)));
}

TEST_F(Ntb, ReportsLinkChangesWhileTheManagerIsStopped) {
  const auto segment = offer(far);
  const auto connection = connect_to(near);
  const Stopped manager(cluster.status(kNear).pid);
  cluster.link_down(kFar);
  EXPECT_EQ(next_event(connection).kind, EventKind::link_down);
  cluster.link_up(kFar);
  EXPECT_EQ(next_event(connection).kind, EventKind::link_up);
}

TEST_F(Ntb, DeliversMoreNewsThanItsMailboxHoldsAfterAnOutage) {
  const auto segment = offer(near);
  auto connections = far.make([](Session& own) {
    std::vector<RemoteSegment> made;
    while (made.size() < 100) {
      made.push_back(connect_to(own, kNear));
    }
    return made;
  });
  ASSERT_TRUE(eventually([&] { return segment.connections() == 100; }));
  cluster.link_down(kNear);
  connections.reset();
  cluster.link_up(kNear);
  EXPECT_TRUE(eventually([&] { return segment.connections() == 0; }));
  while (const auto event = segment.events().wait(kNoWait)) {
    EXPECT_NE(event->kind, EventKind::lost);
  }
}

TEST_F(Ntb, SaysHowToEnlargeAPoolThatIsTooSmall) {
  EXPECT_FAILS(LocalSegment::create(near, kSegment, 4096 * kMiB), Errc::out_of_memory, "4 GiB",
               "its pool has", "pool_size");
}

TEST_F(LargePool, ExportsASegmentOf256MiB) {
  const auto segment = offer(far, 256 * kMiB);
  const auto connection = connect_to(near);
  for (std::size_t offset = 0; offset < connection.size(); offset += 16 * kMiB) {
    ok(connection.put(offset + 16 * kMiB - kBlock, pattern(kBlock, offset)));
  }
  segment.call([](LocalSegment& own) {
    const auto mapping = ok(own.map());
    for (std::size_t offset = 0; offset < own.size(); offset += 16 * kMiB) {
      EXPECT_TRUE(
          has_pattern(mapping.bytes().subspan(offset + 16 * kMiB - kBlock, kBlock), offset));
    }
  });
}

TEST_F(Engine, CopiesSegmentsAndPlainMemoryBothWaysAndSaysSo) {
  ASSERT_TRUE(near.adapters().at(0).dma_engine);
  constexpr DmaRange kRange{.local_offset = 3, .remote_offset = 4099, .size = 2 * kMiB + 5};
  const auto local = ok(LocalSegment::create(near, kAnyId, 3 * kMiB));
  const auto mapping = ok(local.map());
  const Bytes in_segment = mapping.bytes().subspan(kRange.local_offset, kRange.size);
  Buffer plain(kRange.size);
  const std::uint64_t before = counter("dma_bytes");

  fill(in_segment, 1);
  ok(queue.push(local, connection, kRange));
  ok(queue.pull(plain, connection, kRange.remote_offset));
  ok(queue.wait(kPatience));
  EXPECT_TRUE(has_pattern(plain, 1));

  fill(plain, 2);
  ok(queue.push(plain, connection, kRange.remote_offset));
  ok(queue.pull(local, connection, kRange));
  ok(queue.wait(kPatience));
  EXPECT_TRUE(has_pattern(in_segment, 2));
  const Buffer all = contents(segment);
  EXPECT_TRUE(has_pattern(ConstBytes(all).subspan(kRange.remote_offset, kRange.size), 2));
  EXPECT_EQ(counter("dma_bytes") - before, 4 * kRange.size);
}

TEST_F(Engine, LeavesMemoryThatItCannotReachToTheCpu) {
  fill(segment, 1);
  const auto far_mapping = ok(connection.map({.size = kMiB}));
  const std::uint64_t before = counter("dma_bytes");
  ok(queue.push(far_mapping.bytes(), connection, kMiB));
  ok(queue.wait(kPatience));
  EXPECT_EQ(counter("dma_bytes"), before);
  const Buffer all = contents(segment);
  EXPECT_TRUE(has_pattern(ConstBytes(all).subspan(kMiB, kMiB), 1));
}

TEST_F(Engine, HoldsUpOnlyTheLinksReturnWhileItIsStuck) {
  const Buffer bytes = pattern(kMiB, 1);
  const auto mapping = ok(connection.map({.prefault = true}));
  const std::uint64_t errors = counter("dma_errors");
  const std::uint64_t ups = counter("link_ups");
  set("hang", true);
  ok(queue.push(bytes, connection, 0));
  const auto waiter = asleep_in([&] { EXPECT_FALSE(queue.wait(kPatience)); });
  cluster.link_down(kFar);
  EXPECT_TRUE(reads_as_ones(mapping));
  cluster.link_up(kFar);
  ASSERT_TRUE(eventually([&] { return counter("link_ups") > ups; }));
  EXPECT_EQ(counter("dma_errors"), errors + 1) << "the link returned with a copy under way";
}

TEST_F(Engine, ReportsFailuresAndHangsAndThenWorksAgain) {
  const Buffer bytes = pattern(kMiB, 1);
  for (const char* fault : {"fail", "hang"}) {
    const std::uint64_t before = counter("dma_errors");
    set(fault, true);
    ok(queue.push(bytes, connection, 0));
    EXPECT_FAILS(queue.wait(kPatience), Errc::system, "DMA engine");
    EXPECT_EQ(counter("dma_errors"), before + 1);
    set(fault, false);
  }
  ok(queue.push(bytes, connection, 0));
  ok(queue.wait(kPatience));
  const Buffer all = contents(segment);
  EXPECT_TRUE(has_pattern(ConstBytes(all).first(kMiB), 1));
}

}  // namespace
}  // namespace porpoise::test
