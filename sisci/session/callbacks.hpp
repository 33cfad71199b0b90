// The thread that runs a program's callbacks, with no library lock held.
#pragma once

#include <atomic>

#include "sisci/session/loop_thread.hpp"

namespace porpoise::detail {

class Callbacks {
 public:
  explicit Callbacks(const cpu_set_t& cpus) : cpus_(cpus) {}

  /// Starts the thread, unless it runs already. The calls below need that.
  Result<> start();

  /// Runs `callback` once, behind those posted before.
  void post(std::function<void()> callback);

  /// Returns after everything posted so far has run; on the callback thread, at once.
  void drain();

  /// Runs `callback` again and again while `fd` is readable.
  Result<os::EventLoop::Watch> watch(int fd, std::function<void()> callback);

 private:
  cpu_set_t cpus_;
  std::mutex starting_;
  std::unique_ptr<LoopThread> thread_;
};

/// The one callback that an object has at a time. Safe from any thread, and from that callback.
class Subscription {
 public:
  explicit Subscription(std::shared_ptr<Callbacks> callbacks) : callbacks_(std::move(callbacks)) {}

  /// Runs `callback` again and again while `fd` is readable, in place of any earlier one.
  Result<> start(int fd, std::function<void()> callback);

  /// On return the callback is not running, unless it is the caller.
  void stop();

  [[nodiscard]] bool active() const noexcept { return active_.load(std::memory_order_relaxed); }

 private:
  struct Shared {
    std::recursive_mutex running;
    std::uint64_t generation = 0;
  };

  std::shared_ptr<Callbacks> callbacks_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::shared_ptr<std::function<void()>> callback_;
  os::EventLoop::Watch watch_;
  std::atomic<bool> active_ = false;
};

}  // namespace porpoise::detail
