// How long to wait for an answer, and how much to have under way.
#pragma once

#include <algorithm>
#include <chrono>

#include "sisci/fabric/eth/protocol/frame.hpp"

namespace porpoise::fabric::eth {

/// Always passed in: the protocol reads no clock.
using Time = std::chrono::steady_clock::time_point;
using Span = std::chrono::steady_clock::duration;
constexpr Time kNever = Time::max();

/// The longest that an ack waits for a data frame to ride on.
constexpr Span kAckDelay = std::chrono::microseconds(500);

/// A smoothed round-trip time and its deviation, with the gains of RFC 6298.
class RoundTrip {
 public:
  void add(Span sample) noexcept {
    // A peer that was not running says little about the path.
    sample = std::min(sample, 4 * patience());
    deviation_ += (std::chrono::abs(sample - smoothed_) - deviation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
  }

  [[nodiscard]] Span patience() const noexcept {
    return std::max<Span>(smoothed_ + 4 * deviation_, std::chrono::microseconds(50));
  }

 private:
  Span smoothed_ = std::chrono::microseconds(200);
  Span deviation_ = std::chrono::microseconds(100);
};

/// In frames. It doubles each round trip until the first loss, and then grows by one.
class CongestionWindow {
 public:
  [[nodiscard]] std::size_t frames() const noexcept { return frames_; }

  void grow(std::size_t delivered) noexcept {
    if (frames_ < threshold_) {
      frames_ = std::min(frames_ + delivered, threshold_);
      return;
    }
    for (surplus_ += delivered; surplus_ >= frames_; surplus_ -= frames_++) {
    }
    frames_ = std::min<std::size_t>(frames_, kLargestWindow);
  }

  void back_off() noexcept {
    frames_ = threshold_ = std::max(frames_ * 7 / 10, kSmallest);
    surplus_ = 0;
  }

 private:
  static constexpr std::size_t kSmallest = 2;

  std::size_t frames_ = kFirstCredit;
  std::size_t threshold_ = kLargestWindow;
  std::size_t surplus_ = 0;
};

}  // namespace porpoise::fabric::eth
