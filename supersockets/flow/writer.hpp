// The writing end of a flow. It never blocks.
#pragma once

#include <vector>

#include "supersockets/flow/ring.hpp"

namespace porpoise::sockets::flow {

/// For one thread at a time.
class Writer {
 public:
  enum class Commit : std::uint8_t {
    done,
    must_ring,
    in_doubt,  ///< The flow was stopped meanwhile. last_counts() says what became of it.
  };

  explicit Writer(const Ring& ring)
      : ring_(ring),
        charged_before_(ring.shape.cells()),
        staging_(ring.coherent ? 0 : kLargestOnIpv6) {}

  /// Whether the reader's buffer would take a datagram of that size. If not, it counts as dropped.
  bool admit(std::size_t size) noexcept { return fits(size) || admit_after_credit(size); }

  /// Where the payload of an admitted datagram goes.
  [[nodiscard]] Bytes place(std::size_t size) noexcept {
    return {ring_.coherent ? far_place(size) : staging_.data(), size};
  }

  Commit commit(std::size_t size) noexcept {
    Cell& cell = ring_.cell(sent_);
    const Tag tag = Tag::of(sent_, ring_.coherent ? cpu_mark() : 0, size);
    if (size > kBytesInCell) {
      cell.position.store(charged_, std::memory_order_relaxed);
    }
    if (!ring_.coherent) [[unlikely]] {
      post_staged(tag);
    }
    cell.tag.store(tag.bits, std::memory_order_release);  // pairs with the acquire in Ring::find
    charged_before_[sent_ & (charged_before_.size() - 1)] = static_cast<std::uint32_t>(charged_);
    charged_ += charge_for(size);
    bytes_ += size;
    ring_.writer->sent.store(++sent_, std::memory_order_relaxed);
    ring_.writer->bytes_sent.store(bytes_, std::memory_order_relaxed);
    ring_.fence();  // pairs with the barrier() in Reader::arm and in Ring::stop
    if (ring_.is_leaving()) [[unlikely]] {
      return Commit::in_doubt;
    }
    return answer_.is_due(ring_.writer->wake_after, sent_) ? Commit::must_ring : Commit::done;
  }

  /// Whether the last datagram is among those that count. Empty until the flow is sealed.
  [[nodiscard]] std::optional<bool> last_counts() const noexcept;

 private:
  [[nodiscard]] bool fits(std::size_t size) const noexcept {
    const std::uint32_t first = charged_before_[credit_ & (charged_before_.size() - 1)];
    const std::size_t unread = credit_ != sent_ ? static_cast<std::uint32_t>(charged_ - first) : 0;
    // Like the kernel, it lets the last one run over.
    return unread <= ring_.shape.window && unread + size <= ring_.shape.data_bytes;
  }
  [[nodiscard]] std::byte* far_place(std::size_t size) const noexcept {
    return size <= kBytesInCell ? ring_.cell(sent_).payload.data() : ring_.data_at(charged_);
  }
  bool admit_after_credit(std::size_t size) noexcept;
  void post_staged(Tag tag) noexcept;

  Ring ring_;
  std::uint64_t sent_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t charged_ = 0;  // Also the position of the next payload.
  std::uint64_t credit_ = 0;
  std::optional<std::uint64_t> asked_at_;      // What sent_ was when we last read the cursor.
  std::vector<std::uint32_t> charged_before_;  // By cell.
  std::vector<std::byte> staging_;             // For a lossy link.
  WakeAnswer answer_;
};

}  // namespace porpoise::sockets::flow
