// Waking the threads that sleep on a domain, when another thread has changed something.
#pragma once

#include <algorithm>
#include <vector>

#include "sisci/os/doorbell.hpp"

namespace porpoise::provider {

class Alarm {
 public:
  /// Has the next raise() ring `bell`, once.
  void enlist(const os::Doorbell& bell) {
    strike(bell);
    bells_.push_back(bell);
  }

  void strike(const os::Doorbell& bell) noexcept {
    std::erase_if(bells_, [&](const os::Doorbell& each) { return each.shared() == bell.shared(); });
  }

  void raise() noexcept {
    if (!bells_.empty()) [[unlikely]] {
      ring_all();
    }
  }

 private:
  [[gnu::noinline]] void ring_all() noexcept {
    for (const os::Doorbell& bell : bells_) {
      bell.ring();
    }
    bells_.clear();
  }

  std::vector<os::Doorbell> bells_;
};

}  // namespace porpoise::provider
