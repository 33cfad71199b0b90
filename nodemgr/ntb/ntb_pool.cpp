#include "nodemgr/ntb/ntb_pool.hpp"

#include <fcntl.h>

#include "control/log.hpp"

namespace porpoise::nodemgr::ntb {
namespace {

class NtbPool final : public MemoryPool {
 public:
  NtbPool(Driver& driver, Accounts& accounts, NodeId node)
      : driver_(driver), accounts_(accounts), node_(node) {
    for (porpoise_block_info block{}; driver_.call(PORPOISE_NEXT_BLOCK, &block) == 0;) {
      charges_.emplace(block.id, accounts_.record_memory(block.uid, block.size));
    }
    driver_.on_freed([this](std::uint64_t block) { charges_.erase(block); });
  }

  Result<os::Memory> allocate(uid_t uid, std::uint64_t size) override {
    collect();
    auto charge = accounts_.charge_memory(uid, size);
    if (!charge) {
      TRY(check_room(size));  // No quota would help then.
      return Failure(charge.error());
    }
    const porpoise_allocate request{.size = size, .uid = uid, .reserved = 0};
    os::Fd fd(driver_.call(PORPOISE_ALLOCATE, &request));
    if (!fd) {
      const int error = errno;
      TRY(check_room(size));
      return fail_errno(error, "take {} from the pool in the node manager", size_text(size));
    }
    os::Memory memory = fabric::ntb::memory_of(os::share(std::move(fd)), size);
    const std::optional<std::uint64_t> block = id_of(memory);
    if (!block) {
      return fail_errno(errno, "track memory in the node manager");
    }
    charges_.emplace(*block, std::move(*charge));
    return memory;
  }

  Result<> adopt(uid_t /*uid*/, const os::Memory& memory) override {
    if (!id_of(memory) || (::fcntl(memory.fd->get(), F_GETFL) & O_ACCMODE) != O_RDWR) {
      return refuse_foreign_memory();
    }
    return {};
  }

  [[nodiscard]] bool is_same(const os::Memory& known, const os::Memory& claimed) const override {
    const std::optional<std::uint64_t> block = id_of(known);
    return block && block == id_of(claimed);
  }

  void collect() override { driver_.take_events(); }

 private:
  /// Nothing unless `memory` is exactly one of the driver's blocks.
  [[nodiscard]] std::optional<std::uint64_t> id_of(const os::Memory& memory) const {
    porpoise_block_info block{};
    block.fd = memory ? memory.fd->get() : -1;
    const bool genuine = driver_.call(PORPOISE_DESCRIBE_BLOCK, &block) == 0 && memory.offset == 0 &&
                         memory.size == block.size;
    return genuine ? std::optional<std::uint64_t>(block.id) : std::nullopt;
  }

  [[nodiscard]] Result<> check_room(std::uint64_t size) const {
    const porpoise_pool_info pool = TRY(driver_.pool());
    if (size <= pool.largest_free) {
      return {};
    }
    return fail(Errc::out_of_memory,
                "node {} cannot give {} of memory: its pool has {}, of which {} are in use and {} "
                "free in one piece; {}",
                number(node_), size_text(size), size_text(pool.size), size_text(pool.used),
                size_text(pool.largest_free),
                pool.advice[0] != 0 ? pool.advice
                                    : "ask for less, or load porpoise_ntb with a larger pool_size");
  }

  Driver& driver_;
  Accounts& accounts_;
  NodeId node_;
  std::map<std::uint64_t, Accounts::Charge> charges_;  // By block.
};

}  // namespace

Result<std::unique_ptr<MemoryPool>> open_pool(Driver& driver, Accounts& accounts, NodeId node) {
  if (const porpoise_pool_info pool = TRY(driver.pool()); pool.size != 0 && pool.advice[0] != 0) {
    log_warning(fmt::format("the pool has {}: {}", size_text(pool.size), pool.advice));
  }
  return std::make_unique<NtbPool>(driver, accounts, node);
}

}  // namespace porpoise::nodemgr::ntb
