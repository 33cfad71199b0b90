// Memory that a broker has lent.
#pragma once

#include <sys/mman.h>

#include <porpoise/types.hpp>
#include <utility>

namespace porpoise::sockets {

class LentMemory {
 public:
  enum class OnFork : std::uint8_t { left_out, inherited };

  LentMemory(int fd, std::size_t size, OnFork on_fork = OnFork::left_out) {
    void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (start != MAP_FAILED) {
      ::madvise(start, size, on_fork == OnFork::left_out ? MADV_DONTFORK : MADV_DOFORK);
      bytes_ = {static_cast<std::byte*>(start), size};
    }
  }
  LentMemory(LentMemory&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  LentMemory& operator=(LentMemory&&) = delete;
  ~LentMemory() {
    if (!bytes_.empty()) {
      ::munmap(bytes_.data(), bytes_.size());
    }
  }

  /// Null if it failed.
  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
  /// For a forked child, which does not have it.
  void forget() noexcept { bytes_ = {}; }

 private:
  Bytes bytes_;
};

}  // namespace porpoise::sockets
