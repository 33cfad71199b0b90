// The writing end of a stream. It never blocks, and reads only local memory.
#pragma once

#include "sisci/copy/copier.hpp"
#include "supersockets/stream/running_sum.hpp"

namespace porpoise::sockets {

/// For one thread at a time.
class Writer {
 public:
  enum class Commit : std::uint8_t {
    done,
    must_ring,
    too_late,  ///< The ring has ended before these bytes, so they belong on TCP.
  };

  /// At most `window` bytes are ever unconsumed.
  Writer(const End& end, std::size_t window) noexcept : end_(end), window_(window) {}

  [[nodiscard]] std::size_t window() const noexcept { return window_; }

  /// Once the reader has caught up, there is always this much room.
  [[nodiscard]] std::size_t sure_room() const noexcept { return window_ / 4; }

  /// It looks for fresh credit only if less than `wanted` is known to be free.
  std::size_t room(std::size_t wanted) noexcept {
    if (window_ - (sent_ - credit_) < wanted) {
      // pairs with the release in Reader::return_credit
      const std::uint64_t credit = end_.near->credit.consumed.load(std::memory_order_acquire);
      credit_ = std::clamp(credit, credit_, sent_);
    }
    return window_ - (sent_ - credit_);
  }

  /// Where the next `size` bytes go, for which there is room.
  [[nodiscard]] Stretch place(std::size_t size) const noexcept {
    return Stretch::of(end_.kept(), sent_, size);
  }

  /// Sends the bytes at place(size).
  Commit commit(std::size_t size) noexcept {
    const Stretch bytes = place(size);
    sent_ += size;
    // Ahead of the head, so that no reader is ever past it; pairs with settle_sent().
    end_.control->sent.store(sent_, std::memory_order_release);
    if (end_.coherent) [[likely]] {
      publish(bytes);
    } else {
      publish_with_sum(bytes);
    }
    end_.fence();  // pairs with the barrier() in WakeRequest::post and in announce_leaving()
    if (end_.control->leaving.load(std::memory_order_relaxed) != 0 &&
        end_.control->final_sent.settle(sent_) != sent_) [[unlikely]] {
      return Commit::too_late;
    }
    return answer_.is_due(end_.near->requests.wake_after_sent, sent_) ? Commit::must_ring
                                                                      : Commit::done;
  }

  /// Asks for a ring when there is more room than room() last found.
  void arm() noexcept { request_.post(end_, end_.far->requests.wake_after_credit, credit_); }

  [[nodiscard]] std::uint64_t credit() const noexcept { return credit_; }
  [[nodiscard]] std::uint16_t reader_cpu() const noexcept {
    return static_cast<std::uint16_t>(end_.near->credit.cpu.load(std::memory_order_relaxed));
  }

 private:
  void publish(const Stretch& bytes) const noexcept {
    Head& head = end_.far->head;
    const bool fits = bytes.size() <= kLatestBytes && bytes.second.empty();
    const std::size_t copied = fits ? bytes.size() : 0;
    head.guard.store(Guard::of(sent_, cpu_mark(), copied).bits, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_release);  // pairs with the fence in Reader::look
    copier::copy_short(head.latest.data(), bytes.first.data(), copied);
    head.sent.store(sent_, std::memory_order_release);  // pairs with the acquire in Reader::unread
  }

  void publish_with_sum(const Stretch& bytes) noexcept;

  End end_;
  std::size_t window_;
  std::uint64_t sent_ = 0;
  std::uint64_t credit_ = 0;
  WakeAnswer answer_;
  WakeRequest request_;
  RunningSum sum_;
};

}  // namespace porpoise::sockets
