#include "sisci/session/callbacks.hpp"

#include <future>

namespace porpoise::detail {
namespace {

/// Lets go of the loop's lock for as long as the program's code runs.
class Unlocked {
 public:
  explicit Unlocked(os::EventLoop& loop) : mutex_(loop.mutex()) { mutex_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { mutex_.lock(); }

 private:
  std::recursive_mutex& mutex_;
};

}  // namespace

Result<> Callbacks::start() {
  const std::lock_guard lock(starting_);
  if (!thread_) {
    thread_ = TRY(LoopThread::start("porpoise-calls", cpus_));
  }
  return {};
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of the pointer in TRY.

void Callbacks::post(std::function<void()> callback) {
  thread_->loop().post([&loop = thread_->loop(), callback = std::move(callback)]() mutable {
    const Unlocked unlocked(loop);
    // What it captured is the program's code too.
    std::exchange(callback, nullptr)();
  });
}

void Callbacks::drain() {
  if (thread_->is_current()) {
    return;
  }
  const auto reached = std::make_shared<std::promise<void>>();
  post([reached] { reached->set_value(); });
  reached->get_future().wait();
}

Result<os::EventLoop::Watch> Callbacks::watch(int fd, std::function<void()> callback) {
  return thread_->loop().watch(fd, [&loop = thread_->loop(), callback = std::move(callback)] {
    const Unlocked unlocked(loop);
    callback();
  });
}

Result<> Subscription::start(int fd, std::function<void()> callback) {
  TRY(callbacks_->start());
  const std::lock_guard lock(shared_->running);
  stop();
  auto owned = std::make_shared<std::function<void()>>(std::move(callback));
  watch_ = TRY(callbacks_->watch(
      fd, [shared = shared_, generation = shared_->generation, weak = std::weak_ptr(owned)] {
        const std::lock_guard running(shared->running);
        if (const auto current = weak.lock(); current && shared->generation == generation) {
          (*current)();
        }
      }));
  callback_ = std::move(owned);
  active_ = true;
  return {};
}

void Subscription::stop() {
  const std::shared_ptr<Shared> shared = shared_;
  const std::lock_guard lock(shared->running);
  ++shared->generation;
  active_ = false;
  watch_.reset();
  // Last, and through a local: what it captured may own this object.
  const auto callback = std::move(callback_);
}

}  // namespace porpoise::detail
