// The worker's part in a lane. It stands between a program and a runner, and carries no data.
#pragma once

#include "accel/worker/fair_queue.hpp"
#include "accel/worker/job_log.hpp"
#include "accel/worker/line.hpp"
#include "accel/worker/runner.hpp"
#include "accel/worker/stock.hpp"

namespace porpoise::accel {

/// What a worker's devices and lanes share.
struct Commons {
  os::EventLoop& loop;
  const Site& site;
  Stock& stock;
  JobLog& log;
};

class Lane {
 public:
  /// In the order of a request's life.
  enum class Stage : std::uint8_t {
    idle,
    opening,
    claimed,
    fetching,
    waiting,
    loading,
    running,
    delivering,
    ended,
  };

  /// What a lane needs of its device. No call comes back to the lane.
  class Owner {
   public:
    Owner() = default;
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    virtual ~Owner() = default;

    [[nodiscard]] virtual const local::DeviceStatus& description() const = 0;
    virtual FairQueue& queue() = 0;
    /// The lane that was started no longer uses the device.
    virtual void release(uid_t user, FairQueue::Span used) = 0;
    virtual void count(const std::string& outcome) = 0;
    virtual void review_soon() = 0;
  };

  Lane(const Commons& commons, Owner& device, Runner& runner, std::unique_ptr<Line> line,
       FairQueue::Ticket ticket);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  void open(const OpenLane& request);
  /// Its turn has come.
  void start();
  /// Catches up with the stock, and with the end of its runner.
  void review();
  /// Each kPulsePeriod.
  void tick(bool may_close);
  /// Ends it, unless the device has started on its request.
  void turn_away(const Error& why);

  [[nodiscard]] Stage stage() const { return stage_; }
  [[nodiscard]] bool has_device() const {
    return stage_ == Stage::loading || stage_ == Stage::running;
  }
  [[nodiscard]] uid_t user() const { return line_->user().uid; }
  [[nodiscard]] const Runner& runner() const { return runner_; }
  /// Its request, if it has one.
  [[nodiscard]] std::optional<Job> job() const;

 private:
  struct Task {
    Run run;
    std::shared_ptr<const Manifest> manifest;
    const Kernel* kernel = nullptr;
    os::Memory code{};
    Job job{};
    os::Deadline came_at = os::Clock::now();
    os::Deadline started_at{};
    bool has_loaded = false;
  };

  void hear_program(Message message);
  Result<> take_request(Run run);
  void on_program_gone();
  void hear_runner();
  void hear_runner(Message message);
  void begin(Stage stage);
  void release_device();
  void condemn(const Error& verdict);
  [[nodiscard]] Error verdict_on_runner(int status) const;
  void enter(Stage stage);
  void end_job(const std::string& outcome);
  void end(const Error& why);

  const Commons commons_;
  Owner& device_;
  Runner& runner_;
  const std::unique_ptr<Line> line_;
  const FairQueue::Ticket ticket_;
  Stage stage_ = Stage::opening;
  os::Deadline since_ = os::Clock::now();
  std::optional<Task> task_;
  std::optional<Error> verdict_;  // While its runner is being killed.
  os::Fd socket_;
  os::EventLoop::Watch watch_;
  os::EventLoop::Watch time_limit_;
};

}  // namespace porpoise::accel
