// Waking a sleeper through a descriptor.
#pragma once

#include <porpoise/error.hpp>
#include <porpoise/types.hpp>

#include "sisci/os/fd.hpp"

namespace porpoise::os {

using Clock = Timeout::Clock;
using Deadline = Clock::time_point;

/// Whether `fd` turned readable before `deadline`. Signals do not end the wait.
bool wait_readable(int fd, Deadline deadline);

/// An eventfd. Copies share it.
class Doorbell {
 public:
  static Result<Doorbell> create();

  /// Takes a peer's descriptor, unless writing to it could do harm.
  static Result<Doorbell> adopt(SharedFd fd);

  void ring() const noexcept;

  /// Forgets earlier rings.
  void clear() const noexcept;

  /// Returns after a ring, which it clears, or at `deadline`, or for no reason.
  /// Of these calls, only this one lets pthread_cancel() act.
  void sleep(Deadline deadline) const;

  [[nodiscard]] int descriptor() const noexcept { return fd_->get(); }
  [[nodiscard]] const SharedFd& shared() const noexcept { return fd_; }

 private:
  explicit Doorbell(SharedFd fd) noexcept : fd_(std::move(fd)) {}

  SharedFd fd_;
};

/// A boolean that poll() can watch. It costs no descriptor or system call until someone asks for
/// the descriptor. The owner provides the locking.
class PollableFlag {
 public:
  void set(bool raised) noexcept;
  Result<int> descriptor();

 private:
  std::optional<Doorbell> bell_;
  bool raised_ = false;
};

}  // namespace porpoise::os
