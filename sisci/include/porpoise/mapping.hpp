// Segment memory in this program's address space.
#pragma once

#include <atomic>
#include <porpoise/copy.hpp>
#include <porpoise/types.hpp>

namespace porpoise {

namespace detail {
class MappingCore;
}

struct MapOptions {
  std::size_t offset = 0;             ///< Any byte; it need not start a page.
  std::optional<std::size_t> size{};  ///< By default, up to the end of the segment.
  Access access = Access::read_write;
  bool prefault = false;    ///< Take the page faults now. Real-time sessions always do.
  void* address = nullptr;  ///< Map exactly here, or fail if something is in the way.
  bool replace = false;     ///< Unmap what is in the way, instead.
};

/// Part or all of a segment. The pointer stays safe to use until the Mapping is destroyed,
/// whatever becomes of the segment, its owner or the link.
class PORPOISE_API Mapping {
 public:
  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  [[nodiscard]] Bytes bytes() const noexcept { return bytes_; }

  /// Whether stores can be reordered or linger until a flush(), and loads are slow.
  [[nodiscard]] bool write_combined() const noexcept { return write_combined_; }

  /// The memory at `offset`, unchecked, as a T.
  template <class T>
  [[nodiscard]] T* as(std::size_t offset = 0) const noexcept {
    return static_cast<T*>(static_cast<void*>(data() + offset));
  }

  /// Sends earlier stores on their way, ahead of later ones. Free on a coherent fabric.
  void flush() const noexcept {
    if (write_combined_) {
      porpoise::flush();
    } else {
      std::atomic_thread_fence(std::memory_order_release);
    }
  }

  /// Returns once earlier stores have landed in the owner's memory.
  void store_barrier() const noexcept;

  /// Stores the 8-byte word at `offset` (aligned, unchecked) behind all earlier stores, and sends
  /// it on its way. The partner of load() at the owner.
  void publish(std::size_t offset, std::uint64_t value) const noexcept {
    flush();
    std::atomic_ref(*as<std::uint64_t>(offset)).store(value, std::memory_order_release);
    flush();
  }

  /// Reads the word at `offset`, and with it all that was stored before its publish().
  [[nodiscard]] std::uint64_t load(std::size_t offset) const noexcept {
    return std::atomic_ref(*as<std::uint64_t>(offset)).load(std::memory_order_acquire);
  }

 private:
  friend detail::Handles;
  Mapping(detail::Handle<detail::MappingCore> core, Bytes bytes, bool write_combined)
      : core_(std::move(core)), bytes_(bytes), write_combined_(write_combined) {}

  detail::Handle<detail::MappingCore> core_;
  Bytes bytes_;
  bool write_combined_;
};

}  // namespace porpoise
