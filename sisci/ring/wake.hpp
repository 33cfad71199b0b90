// The sleep and wake handshake. tests/models/wake.pml is its model.
//
//   sleeper:  post a new ticket; barrier; look again; sleep
//   waker:    publish; fence; read the request; ring once for each new ticket
//
// The waker's fence is most of the cost of a short message. So a receiver that has stayed awake for
// a long time waives it, and pays for that with one host_barrier() when it next goes to sleep.
#pragma once

#include "sisci/ring/path.hpp"

namespace porpoise::ring {

/// Values of the request word. Every higher one is a ticket.
constexpr std::uint64_t kNoRequest = 0;
constexpr std::uint64_t kFenceWaived = 1;

/// Bits of the waker_info word. The low ones hold the CPU that last rang, plus one.
constexpr std::uint64_t kJoinedHostBarrier = std::uint64_t{1} << 32;

class Waker {
 public:
  Waker(fabric::Bell bell, bool joined_host_barrier) noexcept;

  /// Starts afresh on `path`, which must outlive the next bind.
  void bind(const Path& path) noexcept;

  /// Call after each store that the far end may be waiting for. It also sends that store off.
  void notify() noexcept {
    os::compiler_fence();  // pairs with the host_barrier() in Sleeper::arm
    if (request() != kFenceWaived) {
      notify_with_fence();
    }
  }

 private:
  [[nodiscard]] std::uint64_t request() const noexcept {
    return fabric::word_at(request_).load(std::memory_order_relaxed);
  }
  void notify_with_fence() noexcept;

  std::byte* request_ = nullptr;
  std::uint64_t answered_ = kNoRequest;
  const Path* path_ = nullptr;
  std::uint64_t info_;
  fabric::Bell bell_;
};

class Sleeper {
 public:
  explicit Sleeper(fabric::Bell bell) noexcept : bell_(bell) {}

  /// Starts afresh on `path`, which must outlive the next bind.
  void bind(const Path& path) noexcept;

  /// Asks for a ring. Whatever the caller does not see when it looks again will ring.
  void arm() noexcept;

  /// Call for each thing received.
  void note_arrival() noexcept {
    if (--until_waiver_ == 0) [[unlikely]] {
      waive_fence();
    }
  }

  /// Whether the waker last ran on this CPU, so that spinning would only keep it out.
  [[nodiscard]] bool shares_core() const noexcept;

 private:
  // About where the fences saved outweigh one host_barrier().
  static constexpr std::uint64_t kArrivalsBeforeWaiver = 1024;

  [[nodiscard]] std::uint64_t waker_info() const noexcept;
  void waive_fence() noexcept;

  std::uint64_t until_waiver_ = kArrivalsBeforeWaiver;
  std::uint64_t ticket_ = kFenceWaived;
  const Path* path_ = nullptr;
  fabric::Bell bell_;
  bool waived_ = false;
};

}  // namespace porpoise::ring
