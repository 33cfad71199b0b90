// Shared memory behind a descriptor, and mappings of it.
#pragma once

#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <tuple>

#include "sisci/os/fd.hpp"

namespace porpoise::os {

std::size_t page_size() noexcept;
std::size_t round_up_to_pages(std::size_t bytes) noexcept;

/// `size` mappable bytes, which start at the page-aligned `offset` of a descriptor.
struct Memory {
  SharedFd fd{};
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  /// Not zero for a driver's memory. That is always backed and never swapped, but only a fault maps
  /// it: this many bytes at a time.
  std::uint32_t fault_span = 0;

  explicit operator bool() const noexcept { return fd != nullptr; }
  auto fields() { return std::tie(fd, offset, size, fault_span); }
};

/// Backs all of `memory` with pages now, so that no later access can fail for want of one.
/// The pages count against this process's control group, and lie on its NUMA node.
Result<> reserve(const Memory& memory);

enum class Residency : std::uint8_t { on_demand, prefaulted, locked };

struct MapRequest {
  std::size_t offset = 0;
  std::size_t size = 0;
  Access access = Access::read_write;
  Residency residency = Residency::on_demand;
  void* address = nullptr;
  bool replace = false;
};

class Region {
 public:
  Region() = default;
  Region(Region&& other) noexcept
      : pages_(std::exchange(other.pages_, {})), bytes_(std::exchange(other.bytes_, {})) {}
  Region& operator=(Region&& other) noexcept {
    std::swap(pages_, other.pages_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Region();

  /// The caller has checked that the request lies within `memory`.
  static Result<Region> map(const Memory& memory, const MapRequest& request);

  /// Private, zeroed pages.
  static Result<Region> anonymous(std::size_t size, Residency residency = Residency::on_demand);

  [[nodiscard]] Bytes bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }

  /// Swaps the memory for private scratch pages, under threads that may be using it.
  void blank() const noexcept;

  /// Puts these pages in place of those at `address` in one step, and gives up owning them.
  /// False, with errno set, if nothing has changed.
  bool move_over(void* address) noexcept;

 private:
  Region(Bytes pages, Bytes bytes) noexcept : pages_(pages), bytes_(bytes) {}

  Bytes pages_;
  Bytes bytes_;
};

}  // namespace porpoise::os
