// The receiving half of a line: putting frames in order, and owing acks.
#pragma once

#include <map>
#include <vector>

#include "sisci/fabric/eth/protocol/pacing.hpp"

namespace porpoise::fabric::eth {

class Inbound {
 public:
  using Bitmap = std::array<std::byte, kLargestWindow / 8>;

  /// Call for every frame. Returns whether none that was sent later has come before it.
  bool note(const Header& header, Time now) noexcept {
    if ((header.flags & kAnswerNow) != 0) {
      owe_ack(now);
    }
    const std::int64_t serial = widened(header.serial, echo_);
    const bool is_latest = serial > echo_;
    echo_ = std::max(echo_, serial);
    return is_latest;
  }

  /// Passes the body of each data frame whose turn has come to `land`. One that is early is copied.
  template <class Land>
  Parsed<void> take(const Frame& frame, Time now, Land land) {
    const std::int64_t sequence = widened(frame.header.sequence, next_);
    if (sequence >= granted_) {
      return Dropped(Drop::forbidden);
    }
    const bool is_usual = sequence == next_ && held_.empty();
    owe_ack(is_usual ? now + kAckDelay : now);
    if (sequence < next_ || held_.contains(sequence)) {
      return Dropped(Drop::duplicate);
    }
    if (sequence != next_) {
      held_[sequence].assign(frame.body.begin(), frame.body.end());
      return {};
    }
    land(frame.body);
    for (++next_; !held_.empty() && held_.begin()->first == next_; ++next_) {
      land(ConstBytes(held_.begin()->second));
      held_.erase(held_.begin());
    }
    return {};
  }

  void owe_ack(Time due) noexcept { ack_due_ = std::min(ack_due_, due); }
  [[nodiscard]] Time ack_due() const noexcept { return ack_due_; }
  [[nodiscard]] std::uint32_t ack() const noexcept { return static_cast<std::uint32_t>(next_); }

  /// Fills in this half's fields of a frame that is about to go.
  void stamp(Header& header, std::uint16_t credit) noexcept {
    header.ack = ack();
    header.echo = static_cast<std::uint32_t>(echo_);
    header.credit = credit;
    granted_ = std::max(granted_, next_ + credit);
    if (held_.empty()) {
      ack_due_ = kNever;
    } else {
      header.flags |= kHasHoles;
    }
  }

  /// The body of an ack frame that is about to go.
  ConstBytes list_held(Bitmap& bitmap) noexcept {
    ack_due_ = kNever;
    std::size_t size = 0;
    for (const auto& [sequence, body] : held_) {
      const auto bit = static_cast<std::size_t>(sequence - next_);
      bitmap[bit / 8] |= std::byte{1} << bit % 8;
      size = bit / 8 + 1;
    }
    return {bitmap.data(), size};
  }

 private:
  std::int64_t next_ = 0;
  std::int64_t granted_ = kFirstCredit;  // It bounds what is held.
  std::int64_t echo_ = 0;
  Time ack_due_ = kNever;
  std::map<std::int64_t, std::vector<std::byte>> held_;
};

}  // namespace porpoise::fabric::eth
