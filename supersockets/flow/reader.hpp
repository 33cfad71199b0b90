// The reading end of a flow. It never blocks, and trusts nothing that it reads.
#pragma once

#include "supersockets/flow/ring.hpp"

namespace porpoise::sockets::flow {

/// For one thread at a time. Once the flow is sealed, several processes may each have one.
class Reader {
 public:
  struct Next {
    Cursor cursor;
    Datagram datagram;
  };

  explicit Reader(const Ring& ring) noexcept : ring_(ring) {}

  [[nodiscard]] std::optional<Next> next() const noexcept {
    const Cursor cursor = ring_.cursor();
    const auto datagram = cursor.is_spent() ? std::nullopt : ring_.find(cursor.taken());
    return datagram ? std::optional(Next{cursor, *datagram}) : std::nullopt;
  }

  /// Call one of these after copying the payload, which counts only if they return true.
  bool take(Next next) noexcept {
    if (!ring_.reader->cursor.compare_exchange_strong(next.cursor.bits,
                                                      next.cursor.after_taking().bits)) {
      return false;
    }
    Word& bytes = ring_.reader->bytes_taken;
    bytes.store(bytes.load(std::memory_order_relaxed) + next.datagram.payload.size(),
                std::memory_order_relaxed);
    uncredited_ += charge_for(next.datagram.payload.size());
    if (uncredited_ >= ring_.shape.window / 4) [[unlikely]] {
      return_credit(next.cursor.taken() + 1);
    }
    return true;
  }
  [[nodiscard]] bool is_still(const Next& next) const noexcept {
    return ring_.cursor().bits == next.cursor.bits;
  }

  /// How many have ever arrived.
  std::uint64_t arrived() noexcept;

  /// Asks for a ring when more than that many have. The caller then looks again.
  void arm(std::uint64_t seen) noexcept;

 private:
  void return_credit(std::uint64_t taken) noexcept;

  Ring ring_;
  std::size_t uncredited_ = 0;
  std::uint64_t arrived_ = 0;
  std::optional<std::uint64_t> armed_;
};

}  // namespace porpoise::sockets::flow
