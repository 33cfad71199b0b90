// Keeping a forked child out of its parent's affairs.
#pragma once

#include "sisci/os/fd.hpp"

namespace porpoise::os {

/// Differs between a parent and its child, once either has made a Lifeline.
extern __attribute__((visibility("hidden"))) unsigned process_generation;

/// A descriptor whose closing tells someone that this process has ended. Forked children close
/// their copy at once, and must not destroy the object.
class Lifeline {
 public:
  explicit Lifeline(SharedFd fd);
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline();

  [[nodiscard]] int get() const noexcept { return fd_->get(); }
  [[nodiscard]] const SharedFd& shared() const noexcept { return fd_; }

 private:
  SharedFd fd_;
};

/// Keeps `object` from ever being destroyed: for what a child inherited.
void abandon(std::shared_ptr<void> object);

}  // namespace porpoise::os
