// Access to the far end's memory, with the ordering that its fabric needs.
#pragma once

#include <porpoise/copy.hpp>

#include "sisci/copy/copier.hpp"
#include "sisci/fabric/fabric.hpp"
#include "sisci/os/barrier.hpp"
#include "sisci/os/bytes.hpp"

namespace porpoise::fabric {

/// An aligned word of memory that another process reads or writes.
inline std::atomic_ref<std::uint64_t> word_at(std::byte* place) noexcept {
  return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(place));
}

/// Mapped memory is reached with no virtual call. Offsets are unchecked. Safe from any thread.
class Window {
 public:
  /// All of the far end's memory. `connection` must outlive the window.
  static Result<Window> open(Connection& connection, os::Residency residency);

  [[nodiscard]] bool coherent() const noexcept { return coherent_; }
  [[nodiscard]] bool ordered() const noexcept { return ordered_; }

  /// Null if the fabric cannot map.
  [[nodiscard]] std::byte* mapped() const noexcept { return region_.data(); }

  /// `route` is for coherent memory; other kinds leave no choice.
  void write(std::size_t offset, ConstBytes from,
             copier::Route route = copier::Route::cached) const noexcept;
  void read(std::size_t offset, Bytes to,
            copier::Route route = copier::Route::cached) const noexcept;

  /// Posts a word, which lands whole. On a coherent fabric it is a release store.
  void store(std::size_t offset, std::uint64_t value) const noexcept {
    if (mapped() != nullptr) [[likely]] {
      word_at(mapped() + offset).store(value, std::memory_order_release);
    } else {
      connection_->put(offset, bytes_of(value));
    }
  }

  /// Sends earlier stores on their way, ahead of later stores.
  void store_fence() const noexcept {
    if (coherent_) [[likely]] {
      std::atomic_thread_fence(std::memory_order_release);
    } else if (mapped() != nullptr) {
      porpoise::flush();
    } else if (!ordered_) {
      connection_->fence();
    }
  }

  /// Sends earlier stores on their way, ahead of later stores and loads.
  void full_fence() const noexcept {
    if (coherent_) [[likely]] {
      os::store_load_fence();
    } else if (mapped() != nullptr) {
      os::device_fence();
    } else {
      connection_->fence();
    }
  }

  /// Returns once earlier stores have landed, and so have those that the far end fenced before.
  void barrier() const noexcept {
    full_fence();
    if (!coherent_) {
      connection_->read_back();
    }
  }

  /// Stops reaching the far end's memory, under threads that may be using the window.
  void blank() const noexcept { region_.blank(); }

 private:
  Window(Connection& connection, os::Region region) noexcept
      : connection_(&connection),
        region_(std::move(region)),
        coherent_(connection.traits().coherent),
        ordered_(connection.traits().ordered) {}

  Connection* connection_;
  os::Region region_;
  bool coherent_;
  bool ordered_;
};

}  // namespace porpoise::fabric
