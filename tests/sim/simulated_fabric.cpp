// Takes the place of the library's list of fabrics, and makes shm behave like a link that cannot
// map, reorders stores, holds them back until a fence, and loses them while it is down.
// Everything above the seam, the node managers included, is the real thing.
#include <mutex>

#include "sisci/fabric/shm/shm_fabric.hpp"
#include "sisci/os/barrier.hpp"
#include "sisci/os/failure.hpp"
#include "tests/sim/posted_writes.hpp"

namespace porpoise::fabric {
namespace {

constexpr Traits kPosted{.can_map = false, .coherent = false};

class PostedConnection final : public Connection {
 public:
  PostedConnection(std::shared_ptr<Connection> real, os::Region far)
      : real_(std::move(real)), far_(std::move(far)), writes_(far_.bytes(), far_.bytes().size()) {
    writes_.drop_if([this](std::size_t, std::size_t) { return !link().up; });
  }

  [[nodiscard]] Traits traits() const noexcept override { return kPosted; }
  [[nodiscard]] std::size_t far_size() const noexcept override { return real_->far_size(); }
  [[nodiscard]] Access far_access() const noexcept override { return real_->far_access(); }
  [[nodiscard]] os::Memory far_memory() const override { return real_->far_memory(); }
  void drop_far_memory() noexcept override { real_->drop_far_memory(); }

  void put(std::size_t offset, ConstBytes from) noexcept override {
    const std::lock_guard lock(mutex_);
    writes_.put(offset, from);
    writes_.deliver();
  }

  void get(std::size_t offset, Bytes to) noexcept override {
    const std::lock_guard lock(mutex_);
    if (link().up) {
      std::copy_n(far_.data() + offset, to.size(), to.begin());
    } else {
      std::fill(to.begin(), to.end(), std::byte{0xff});
    }
  }

  // Another process cannot push this one's wire along, so here a fence also delivers.
  void fence() noexcept override {
    const std::lock_guard lock(mutex_);
    writes_.fence();
    writes_.deliver();
    os::store_load_fence();
  }

  void ring(Bell bell) noexcept override {
    if (link().up) {
      real_->ring(bell);
    }
  }

  [[nodiscard]] LinkState link() const noexcept override { return real_->link(); }
  void attach(const Doorbells& bells) override { real_->attach(bells); }
  void send(const Notice& notice) override { real_->send(notice); }
  std::optional<Notice> receive() override { return real_->receive(); }
  [[nodiscard]] int descriptor() const noexcept override { return real_->descriptor(); }
  void hang_up() override { real_->hang_up(); }

 private:
  std::shared_ptr<Connection> real_;
  os::Region far_;
  std::mutex mutex_;
  test::PostedWrites writes_;
};

class PostedFabric final : public Fabric {
 public:
  explicit PostedFabric(std::shared_ptr<Fabric> real) : real_(std::move(real)) {}

  [[nodiscard]] std::string_view name() const noexcept override { return real_->name(); }
  [[nodiscard]] Traits traits() const noexcept override { return kPosted; }
  [[nodiscard]] bool link_up() const noexcept override { return real_->link_up(); }

  Result<std::shared_ptr<Connection>> open(const local::ConnectionEnd& end) override {
    auto real = TRY(real_->open(end));
    os::Region far;
    if (const os::Memory memory = real->far_memory()) {
      far = TRY(os::Region::map(memory, {.size = memory.size, .access = real->far_access()}));
    }
    return std::make_shared<PostedConnection>(std::move(real), std::move(far));
  }

 private:
  std::shared_ptr<Fabric> real_;
};

}  // namespace

Result<std::shared_ptr<Fabric>> open_fabric(const local::AdapterDescription& adapter,
                                            const Context& context) {
  return std::make_shared<PostedFabric>(
      TRY(shm::open_fabric(adapter.details, context.node, context.residency)));
}

}  // namespace porpoise::fabric
