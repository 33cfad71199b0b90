#include "tests/sim/simulated_link.hpp"

#include <sys/mman.h>

namespace porpoise::test {
namespace {

os::Memory make_memory(std::size_t size) {
  os::Memory memory{.fd = os::share(os::Fd(::memfd_create("inbox", MFD_CLOEXEC))), .size = size};
  must(os::reserve(memory));
  return memory;
}

}  // namespace

class SimulatedLink::Side final : public fabric::Connection {
 public:
  Side(SimulatedLink& link, std::size_t near, Kind kind, os::Memory far_memory)
      : link_(link),
        near_(near),
        mapped_(kind == Kind::coherent),
        far_memory_(std::move(far_memory)) {}

  [[nodiscard]] fabric::Traits traits() const noexcept override { return {mapped_, mapped_}; }
  [[nodiscard]] std::size_t far_size() const noexcept override { return far_memory_.size; }
  [[nodiscard]] Access far_access() const noexcept override { return Access::read_write; }
  [[nodiscard]] os::Memory far_memory() const override {
    return mapped_ ? far_memory_ : os::Memory{};
  }
  void drop_far_memory() noexcept override {}

  void put(std::size_t offset, ConstBytes from) noexcept override {
    access([&] { near().writes->put(offset, from); });
  }

  void get(std::size_t offset, Bytes to) noexcept override {
    std::fill(to.begin(), to.end(), std::byte{0xff});
    // The request pushes this end's writes, and the reply the other's.
    access([&] {
      near().writes->deliver();
      std::copy_n(link_.inboxes_[1 - near_].data() + offset, to.size(), to.begin());
    });
    access([&] { far().writes->deliver(); });
  }

  void fence() noexcept override {
    access([&] { near().writes->fence(); });
  }

  void ring(fabric::Bell bell) noexcept override {
    const auto arrive = [this, bell] { ++far().rings[static_cast<std::size_t>(bell)]; };
    if (mapped_) {
      arrive();
    } else {
      access([&] { near().writes->post(arrive); });
    }
  }

  [[nodiscard]] fabric::LinkState link() const noexcept override { return link_.state_; }

  // Rings need no notices.
  void attach(const fabric::Doorbells& /*bells*/) override {}
  void send(const fabric::Notice& /*notice*/) override {}
  std::optional<fabric::Notice> receive() override { return std::nullopt; }
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  void hang_up() override {}

 private:
  [[nodiscard]] End& near() const { return link_.ends_[near_]; }
  [[nodiscard]] End& far() const { return link_.ends_[1 - near_]; }

  void access(const std::function<void()>& act) const {
    if (near().on_access) {
      near().on_access();
    }
    if (link_.state_.up) {
      act();
    }
    if (near().on_access) {
      near().on_access();
    }
  }

  SimulatedLink& link_;
  std::size_t near_;
  bool mapped_;
  os::Memory far_memory_;
};

SimulatedLink::SimulatedLink(Kind kind, ring::Geometry geometry, std::uint64_t seed) {
  const std::size_t size = geometry.inbox_bytes();
  const std::array memory{make_memory(size), make_memory(size)};
  for (std::size_t near = 0; near < 2; ++near) {
    const std::size_t far = 1 - near;
    inboxes_[far] = must(os::Region::map(memory[far], {.size = size}));
    ends_[near].writes = std::make_unique<PostedWrites>(inboxes_[far].bytes(), seed + near);
    ends_[near].path = must(ring::Path::open(std::make_shared<Side>(*this, near, kind, memory[far]),
                                             memory[near], {geometry, geometry}, {}));
  }
}

void SimulatedLink::settle() {
  for (const End& end : ends_) {
    end.writes->deliver();
  }
}

void SimulatedLink::set_up(bool up) {
  state_ = {up, state_.changes + 1};
  for (const End& end : ends_) {
    end.writes->drop_all();
  }
}

}  // namespace porpoise::test
