// The reading end of a stream. It never blocks, and trusts nothing that it reads.
#pragma once

#include <cstring>

#include "supersockets/stream/running_sum.hpp"

namespace porpoise::sockets {

/// For one thread at a time.
class Reader {
 public:
  enum class Consume : std::uint8_t {
    done,
    must_ring,
    too_late,  ///< The ring has ended before these bytes, which will come again on TCP.
  };

  using Scratch = std::array<std::byte, kLatestBytes>;

  /// `window` is the writer's.
  Reader(const End& end, std::size_t window) noexcept : end_(end), window_(window) {}

  /// How many bytes have arrived whole and are not consumed.
  std::size_t unread() noexcept {
    // pairs with the release in Writer::publish
    const std::uint64_t sent = end_.near->head.sent.load(std::memory_order_acquire);
    if (sent == arrived_) {
      return arrived_ - consumed_;
    }
    if (sent < arrived_ || sent - consumed_ > window_) [[unlikely]] {
      garbled_ = true;
    } else if (end_.coherent) [[likely]] {
      arrived_ = sent;
    } else {
      verify(sent);
    }
    return arrived_ - consumed_;
  }

  /// The first `size` of the unread() bytes, perhaps in `scratch`.
  Stretch look(std::size_t size, Scratch& scratch) noexcept {
    if (end_.coherent) [[likely]] {
      const Head& head = end_.near->head;
      std::memcpy(scratch.data(), head.latest.data(), scratch.size());
      std::atomic_thread_fence(std::memory_order_acquire);  // pairs with that in Writer::publish
      const Guard guard{head.guard.load(std::memory_order_relaxed)};
      writer_cpu_ = guard.cpu();
      const std::size_t left = arrived_ - consumed_;
      if (guard.ends_at(arrived_) && left <= guard.size() && guard.size() <= scratch.size()) {
        return {{scratch.data() + (guard.size() - left), size}, {}};
      }
    }
    return Stretch::of(End::ring_of(end_.near), consumed_, size);
  }

  /// Call it after copying the bytes, which count only if it is not too late.
  Consume consume(std::size_t size) noexcept {
    std::uint64_t expected = consumed_;
    if (!end_.near->consumed.compare_exchange_strong(expected, consumed_ + size)) [[unlikely]] {
      garbled_ = garbled_ || (expected & kFrozen) == 0;
      return Consume::too_late;
    }
    consumed_ += size;
    return consumed_ - credited_ >= window_ / 4 ? return_credit() : Consume::done;
  }

  /// Asks for a ring when more has come than unread() last found.
  void arm() noexcept { request_.post(end_, end_.far->requests.wake_after_sent, arrived_); }

  [[nodiscard]] std::uint64_t arrived() const noexcept { return arrived_; }
  [[nodiscard]] std::uint16_t writer_cpu() const noexcept { return writer_cpu_; }
  [[nodiscard]] bool is_garbled() const noexcept { return garbled_; }

  /// Whether more is announced than has arrived. Its ring may be spent, so do not sleep for long.
  [[nodiscard]] bool is_unsettled() const noexcept {
    return end_.near->head.sent.load(std::memory_order_relaxed) != arrived_;
  }

 private:
  void verify(std::uint64_t sent) noexcept;
  Consume return_credit() noexcept;

  End end_;
  std::size_t window_;
  std::uint64_t arrived_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t credited_ = 0;
  std::uint16_t writer_cpu_ = 0;
  bool garbled_ = false;
  WakeAnswer answer_;
  WakeRequest request_;
  RunningSum sum_;
};

}  // namespace porpoise::sockets
