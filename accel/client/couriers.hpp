// The threads that run submitted requests.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>

#include "sisci/os/thread.hpp"

namespace porpoise::accel::detail {

/// They start as they are needed. Safe to use from any thread.
class Couriers {
 public:
  Couriers(const cpu_set_t& cpus, std::size_t backlog) : cpus_(cpus), backlog_(backlog) {}
  Couriers(const Couriers&) = delete;
  Couriers& operator=(const Couriers&) = delete;
  /// Runs what is left first.
  ~Couriers();

  /// `task` calls the function that it gets as soon as it no longer counts against the backlog.
  using Task = std::function<void(const std::function<void()>& leave_backlog)>;
  Result<> add(Task task);

 private:
  void serve();

  const cpu_set_t cpus_;
  const std::size_t backlog_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Task> tasks_;
  std::size_t unfinished_ = 0;
  bool is_stopping_ = false;
  std::list<os::Thread> threads_;
};

}  // namespace porpoise::accel::detail
