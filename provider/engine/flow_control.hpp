// Bounding the memory that unexpected messages take.
//
// Each peer may have a window's worth of messages unmatched. An endpoint also has a budget, out of
// which it gives credit for messages that it still holds, to whoever needs it. Once half of that is
// spent, peers keep their bytes and send only offers, so the other half lasts long.
#pragma once

#include <algorithm>

#include "provider/engine/wire.hpp"

namespace porpoise::provider {

class Budget {
 public:
  explicit Budget(std::size_t limit) noexcept : limit_(limit) {}

  /// Returns how much of it there was.
  std::size_t lend(std::size_t wanted) noexcept {
    const std::size_t lent = std::min(wanted, limit_ - lent_);
    lent_ += lent;
    crowded_ = crowded_ || lent_ >= limit_ / 2;
    return lent;
  }

  void repay(std::size_t bytes) noexcept {
    lent_ -= bytes;
    crowded_ = crowded_ && lent_ >= limit_ / 4;
  }

  [[nodiscard]] bool crowded() const noexcept { return crowded_; }

 private:
  std::size_t limit_;
  std::size_t lent_ = 0;
  bool crowded_ = false;
};

/// The receiver's account of one peer's window.
class Window {
 public:
  struct Credit {
    std::size_t bytes;
    bool crowded;
  };

  explicit Window(Budget& budget) noexcept : budget_(budget) {}

  [[nodiscard]] bool admits(std::size_t cost) const noexcept {
    return cost <= kWindow - owed_ - withheld_;
  }

  /// For a message that met its receive on arrival.
  void pass(std::size_t cost) noexcept { owed_ += cost; }

  void hold(std::size_t cost) noexcept { withheld_ += cost; }

  void release(std::size_t cost) noexcept {
    const std::size_t own = std::min(cost, withheld_);
    withheld_ -= own;
    owed_ += own;
    budget_.repay(cost - own);
  }

  bool is_credit_due() noexcept {
    if (withheld_ != 0) {
      const std::size_t lent = budget_.lend(withheld_);
      withheld_ -= lent;
      owed_ += lent;
    }
    const bool may_be_stuck = owed_ != 0 && !admits(kEnvelopeCost + kEagerSize);
    return owed_ >= kWindow / 4 || may_be_stuck || told_crowded_ != budget_.crowded();
  }

  [[nodiscard]] Credit credit() const noexcept { return {owed_, budget_.crowded()}; }

  void told(const Credit& credit) noexcept {
    owed_ -= credit.bytes;
    told_crowded_ = credit.crowded;
  }

 private:
  Budget& budget_;
  std::size_t owed_ = 0;
  std::size_t withheld_ = 0;
  bool told_crowded_ = false;
};

}  // namespace porpoise::provider
