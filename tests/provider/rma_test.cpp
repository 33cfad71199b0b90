// Reading and writing another endpoint's registered memory.
#include "tests/provider/station.hpp"

namespace porpoise::test {
namespace {

constexpr std::uint64_t kKey = 77;

struct FiRma : Provider, Pair {
  FiRma() : Pair({.counted = FI_READ | FI_WRITE}, {.counted = FI_REMOTE_READ | FI_REMOTE_WRITE}) {}

  void write(ConstBytes bytes, std::uint64_t address, std::uint64_t key = kKey) {
    must_work(
        fi_write(near.ep.get(), bytes.data(), bytes.size(), nullptr, 0, address, key, nullptr));
  }
  void read(Bytes bytes, std::uint64_t address, std::uint64_t key = kKey) {
    must_work(
        fi_read(near.ep.get(), bytes.data(), bytes.size(), nullptr, 0, address, key, nullptr));
  }

  Buffer memory = Buffer(2 * kMiB);
  Owned<fid_mr> region = far.expose(memory, kKey);
};

TEST_F(FiRma, AReadSeesTheWriteBeforeItAndBothEndsCountThem) {
  std::uint64_t operations = 0;
  for (const std::size_t size : {0UL, 1UL, 8UL, 9UL, 32 * kKiB, 32 * kKiB + 1, kMiB + 5}) {
    const Buffer bytes = pattern(size, size);
    Buffer back(size);
    write(bytes, 3);
    read(back, 3);
    const Done written = near_done();
    EXPECT_EQ(std::tuple(written.err, written.flags), std::tuple(0, FI_RMA | FI_WRITE));
    EXPECT_TRUE(same_bytes(std::span(memory).subspan(3, size), bytes));
    EXPECT_TRUE(all_zero(std::span(memory).subspan(3 + size)));
    EXPECT_EQ(near_done().flags, FI_RMA | FI_READ);
    EXPECT_TRUE(same_bytes(back, bytes));
    operations += 2;
  }
  EXPECT_EQ(fi_cntr_read(near.counter.get()), operations);
  EXPECT_EQ(fi_cntr_read(far.counter.get()), operations);
  EXPECT_TRUE(far.done.empty());
}

TEST_F(FiRma, AWrongKeyRangeOrAccessFailsThatOperationAlone) {
  Buffer guarded = pattern(100, 1);
  const auto readable = far.expose(guarded, 1, FI_REMOTE_READ);
  const auto writable = far.expose(guarded, 2, FI_REMOTE_WRITE);
  const auto local = far.expose(guarded, 3, FI_SEND | FI_RECV);
  Buffer bytes(100 * kKiB);
  const auto refused = [&](const std::string& word) {
    const Done done = near_done();
    return done.err == FI_EACCES && mentions(done.reason, {word});
  };
  for (const auto& [address, size] :
       {std::pair{0UL, 101UL}, {100UL, 1UL}, {101UL, 0UL}, {~0UL, 2UL}, {0UL, bytes.size()}}) {
    write(std::span(bytes).first(size), address, 2);
    read(std::span(bytes).first(size), address, 1);
    EXPECT_TRUE(refused("range"));
    EXPECT_TRUE(refused("range"));
  }
  const Bytes few = std::span(bytes).first(8);
  write(few, 0, 1);
  EXPECT_TRUE(refused("allow"));
  read(few, 0, 2);
  EXPECT_TRUE(refused("allow"));
  for (const std::uint64_t key : {3UL, 4UL}) {
    write(few, 0, key);
    EXPECT_TRUE(refused("key"));
  }
  EXPECT_TRUE(has_pattern(guarded, 1));
  EXPECT_TRUE(all_zero(bytes));
  EXPECT_EQ(fi_cntr_readerr(near.counter.get()), 14U);
  read(few, 92, 1);
  EXPECT_EQ(near_done().err, 0);
  EXPECT_TRUE(has_pattern(few, 1, 92));
}

TEST_F(FiRma, ARegionThatIsClosedMidwayIsNotTouchedAgain) {
  connect();
  Buffer bytes = pattern(memory.size(), 1);
  for (const bool writes : {true, false}) {
    writes ? write(bytes, 0) : read(bytes, 0);
    fi_cq_read(far.cq.get(), nullptr, 0);
    region.reset();
    fill(memory, 2);
    EXPECT_EQ(near_done().err, FI_EACCES);
    EXPECT_TRUE(has_pattern(memory, 2));
    region = far.expose(memory, kKey);
  }
  EXPECT_TRUE(has_pattern(std::span(bytes).last(kMiB), 1, kMiB));
}

TEST_F(FiRma, AWriteWithDataCompletesAtTheTargetAfterItsBytes) {
  const Buffer bytes = pattern(kMiB, 1);
  must_work(fi_mr_bind(region.get(), &far.counter->fid, FI_REMOTE_WRITE));
  must_work(
      fi_writedata(near.ep.get(), bytes.data(), bytes.size(), nullptr, ~1UL, 0, 8, kKey, id(1)));
  const Done landed = far_done();
  EXPECT_EQ(std::tuple(landed.flags, landed.data, landed.len, landed.source),
            std::tuple(FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, ~1UL, kMiB, 0UL));
  EXPECT_TRUE(same_bytes(std::span(memory).subspan(8, kMiB), bytes));
  EXPECT_EQ(fi_cntr_read(far.counter.get()), 2U) << "for the endpoint, and for the region";
}

TEST_F(FiRma, ThousandsOfInjectedWritesLandInOrder) {
  constexpr std::uint64_t kCount = 5000;
  for (std::uint64_t number = 1; number <= kCount; ++number) {
    const std::array<std::uint64_t, 2> pair{number, number};
    must_work(
        retry([&] { return fi_inject_write(near.ep.get(), &pair, 16, 0, 8 * number, kKey); }));
  }
  must_work(retry([&] { return fi_cntr_read(near.counter.get()) == kCount ? 0 : -FI_EAGAIN; }));
  for (std::uint64_t number = 1; number <= kCount; ++number) {
    ASSERT_EQ(std::memcmp(&memory[8 * number], &number, 8), 0);
  }
  EXPECT_TRUE(near.done.empty());
}

TEST_F(FiRma, AKeyBelongsToOneRegion) {
  fid_mr* second = nullptr;
  EXPECT_EQ(
      fi_mr_reg(far.domain.get(), memory.data(), 1, FI_REMOTE_READ, 0, kKey, 0, &second, nullptr),
      -FI_ENOKEY);
}

TEST_F(FiRma, BasicRegistrationUsesVirtualAddressesAndKeysOfItsOwn) {
  constexpr int kBasic = 1;
  Station basic(kFar, {.mr_mode = kBasic});
  const auto exposed = basic.expose(memory, 0);
  const fi_addr_t target = near.learn(basic.name());
  const Buffer bytes = pattern(8, 1);
  for (const std::uint64_t address : {0UL, reinterpret_cast<std::uintptr_t>(&memory[5])}) {
    must_work(fi_write(near.ep.get(), bytes.data(), 8, nullptr, target, address,
                       fi_mr_key(exposed.get()), nullptr));
    EXPECT_EQ(near.next({&basic}).err, address == 0 ? FI_EACCES : 0);
  }
  EXPECT_TRUE(same_bytes(std::span(memory).subspan(5, 8), bytes));
}

TEST_F(FiRma, AnEndpointWithoutTheCapabilityLetsNobodyIn) {
  Station closed(kFar, {.caps = FI_TAGGED});
  const auto exposed = closed.expose(memory, kKey);
  must_work(fi_read(near.ep.get(), memory.data(), 8, nullptr, near.learn(closed.name()), 0, kKey,
                    nullptr));
  EXPECT_EQ(near.next({&closed}).err, FI_EACCES);
}

}  // namespace
}  // namespace porpoise::test
