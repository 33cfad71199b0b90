// How a program may wait for a completion queue or a counter.
#pragma once

#include "provider/api/domain.hpp"

namespace porpoise::provider {

/// libfabric's timeouts are in milliseconds, and negative for none.
os::Deadline deadline_after(int milliseconds) noexcept;

class WaitObject {
 public:
  explicit WaitObject(Progress& progress) noexcept : progress_(progress) {}
  WaitObject(const WaitObject&) = delete;
  WaitObject& operator=(const WaitObject&) = delete;
  ~WaitObject();

  int set_up(fi_wait_obj kind);

  /// Zero, or `on_timeout`, or another error.
  int wait(Progress::Lock& lock, const std::function<bool()>& done, int milliseconds,
           int on_timeout);

  /// For fi_trywait(). Under the lock.
  int try_wait(const std::function<bool()>& done);
  /// For fi_control().
  int control(int command, void* argument) const noexcept;

 private:
  Result<> make_descriptor();

  Progress& progress_;
  fi_wait_obj kind_ = FI_WAIT_NONE;
  std::optional<os::Doorbell> bell_;
  os::Fd epoll_;
};

}  // namespace porpoise::provider
