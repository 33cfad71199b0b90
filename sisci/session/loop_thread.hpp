// An event loop on a library thread.
#pragma once

#include "sisci/os/event_loop.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/thread.hpp"

namespace porpoise::detail {

/// It may be destroyed from one of its own handlers.
class LoopThread {
 public:
  static Result<std::unique_ptr<LoopThread>> start(const char* name, const cpu_set_t& cpus) {
    auto loop = TRY(os::EventLoop::create());
    os::Thread thread = TRY(os::Thread::start(name, cpus, [loop] { loop->run(); }));
    return std::make_unique<LoopThread>(std::move(loop), std::move(thread));
  }

  LoopThread(std::shared_ptr<os::EventLoop> loop, os::Thread thread)
      : loop_(std::move(loop)), thread_(std::move(thread)) {}
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;
  ~LoopThread() { loop_->stop(); }

  [[nodiscard]] os::EventLoop& loop() const noexcept { return *loop_; }
  [[nodiscard]] bool is_current() const noexcept { return thread_.is_current(); }

 private:
  std::shared_ptr<os::EventLoop> loop_;
  os::Thread thread_;
};

}  // namespace porpoise::detail
