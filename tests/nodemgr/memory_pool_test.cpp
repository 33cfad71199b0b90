#include "nodemgr/shm/memfd_pool.hpp"
#include "tests/rig/expect.hpp"
#include "tests/rig/files.hpp"

namespace porpoise::test {
namespace {

constexpr uid_t kFirstUser = 1001;
constexpr uid_t kSecondUser = 1002;

struct Pool {
  explicit Pool(const nodemgr::Limits& limits) : accounts(NodeId{4}, limits) {}

  std::shared_ptr<os::EventLoop> loop = ok(os::EventLoop::create());
  nodemgr::Accounts accounts;
  std::unique_ptr<nodemgr::MemoryPool> pool = ok(nodemgr::open_memfd_pool(*loop, accounts));
};

TEST(MemoryPool, KeepsEachUserToTheQuotaAndAllToTheNodesLimit) {
  const std::size_t page = os::page_size();
  const Pool node({.node_memory = 3 * page, .user_memory = 2 * page});
  const os::Memory first = ok(node.pool->allocate(kFirstUser, page + 1));
  EXPECT_FAILS(node.pool->allocate(kFirstUser, 1), Errc::quota_exceeded, "1001", "--user-quota");
  const os::Memory second = ok(node.pool->allocate(kSecondUser, page));
  EXPECT_FAILS(node.pool->allocate(kSecondUser, 1), Errc::out_of_memory, "--memory-limit");
}

TEST(MemoryPool, KeepsEachUserToANumberOfBlocks) {
  const Pool node({.node_memory = 1 << 20, .user_memory = 1 << 20, .user_blocks = 2});
  const std::array held{ok(node.pool->allocate(kFirstUser, 1)),
                        ok(node.pool->allocate(kFirstUser, 1))};
  EXPECT_FAILS(node.pool->allocate(kFirstUser, 1), Errc::quota_exceeded, "2 segments and rings");
  EXPECT_OK(node.pool->allocate(kSecondUser, 1));
}

TEST(MemoryPool, ChargesABlockOnceAndUntilItsLastMappingGoes) {
  const Pool node({.node_memory = 1 << 20, .user_memory = 1 << 20});
  os::Memory memory = ok(node.pool->allocate(kFirstUser, 1));
  EXPECT_OK(node.pool->adopt(kSecondUser, memory));
  os::Region mapping = ok(os::Region::map(memory, {.size = 1}));
  memory = {};
  node.pool->collect();
  EXPECT_EQ(node.accounts.memory(), os::page_size());
  mapping = {};
  node.pool->collect();
  EXPECT_EQ(node.accounts.memory(), 0U);
}

TEST(MemoryPool, LosesNoReleaseWhenTheKernelsEventQueueOverflows) {
  const std::size_t count = std::stoul(read_file("/proc/sys/fs/inotify/max_queued_events")) + 100;
  if (count > 50'000) {
    GTEST_SKIP() << "this host's inotify queue is too long to overflow";
  }
  const Pool node({.node_memory = UINT64_MAX / 2, .user_memory = UINT64_MAX / 2});
  const os::Memory kept = ok(node.pool->allocate(kFirstUser, 1));
  // Held by mappings, which need no descriptors.
  std::vector<os::Region> blocks;
  while (blocks.size() < count) {
    blocks.push_back(ok(os::Region::map(ok(node.pool->allocate(kFirstUser, 1)), {.size = 1})));
  }
  blocks.clear();
  node.pool->collect();
  EXPECT_EQ(node.accounts.memory(), os::page_size());
}

}  // namespace
}  // namespace porpoise::test
