#include "accel/client/couriers.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

constexpr std::size_t kMostThreads = 64;

}  // namespace

Couriers::~Couriers() {
  if (const std::unique_lock lock(mutex_); lock) {
    is_stopping_ = true;
  }
  has_work_.notify_all();
  threads_.clear();
}

Result<> Couriers::add(Task task) {
  const std::lock_guard lock(mutex_);
  if (unfinished_ >= backlog_) {
    return fail(Errc::limit_reached,
                "{} requests are unfinished; wait for one, or raise PoolOptions::backlog",
                backlog_);
  }
  if (threads_.size() <= unfinished_ && threads_.size() < kMostThreads) {
    Result<os::Thread> thread = os::Thread::start("porpoise-accel", cpus_, [this] { serve(); });
    if (thread) {
      threads_.push_back(std::move(*thread));
    } else if (threads_.empty()) {
      return Failure(thread.error());
    }
  }
  ++unfinished_;
  tasks_.push_back(std::move(task));
  has_work_.notify_one();
  return {};
}

void Couriers::serve() {
  const std::function<void()> leave_backlog = [this] {
    const std::lock_guard lock(mutex_);
    --unfinished_;
  };
  for (;;) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [this] { return is_stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) {
      return;
    }
    const Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task(leave_backlog);
  }
}

}  // namespace porpoise::accel::detail
