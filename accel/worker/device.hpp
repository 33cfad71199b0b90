// One of the node's devices: its lanes, its users' runners, and whose turn it is.
#pragma once

#include <list>

#include "accel/worker/lane.hpp"

namespace porpoise::accel {

class Device final : private Lane::Owner {
 public:
  /// `on_change` runs after anything that status() may show.
  Device(const Commons& commons, local::DeviceStatus description, std::function<void()> on_change)
      : commons_(commons), description_(std::move(description)), on_change_(std::move(on_change)) {}

  [[nodiscard]] const local::DeviceStatus& description() const override { return description_; }

  /// What runs is finished first; the rest is turned away.
  void set_lent(bool is_lent);
  void set_borrower(std::optional<uid_t> borrower);
  [[nodiscard]] bool is_lent() const { return is_lent_; }
  [[nodiscard]] std::optional<uid_t> borrower() const { return borrower_; }
  [[nodiscard]] bool has_lanes() const { return !lanes_.empty(); }
  [[nodiscard]] bool has_runners() const { return !runners_.empty(); }

  [[nodiscard]] Bid bid(uid_t user, const std::string& checksum) const;
  /// It takes the line, unless it fails.
  Result<> open_lane(std::unique_ptr<Line>& line, const OpenLane& request);

  void review_soon() override;
  /// Each kPulsePeriod, while it has runners.
  void tick(bool may_close_lanes);

  [[nodiscard]] local::DeviceStatus status() const;
  void list_jobs(std::vector<Job>& jobs) const;

 private:
  struct UsersRunner {
    uid_t user;
    std::unique_ptr<Runner> process;
  };

  FairQueue& queue() override { return queue_; }
  void release(uid_t user, FairQueue::Span used) override;
  void count(const std::string& outcome) override { ++outcomes_[outcome]; }

  [[nodiscard]] Result<> check_open_to(uid_t user) const;
  [[nodiscard]] std::uint32_t waiting() const;
  Result<> make_room_for(uid_t user);
  [[nodiscard]] Runner* runner_of(uid_t user) const;
  void review();
  void retire_runners();
  void start_next();

  const Commons commons_;
  const local::DeviceStatus description_;
  const std::function<void()> on_change_;
  bool is_lent_ = false;
  std::optional<uid_t> borrower_;
  FairQueue queue_;
  bool is_busy_ = false;
  std::uint64_t busy_nanoseconds_ = 0;
  std::map<std::string, std::uint64_t> outcomes_{{"done", 0}};
  std::uint64_t last_ticket_ = 0;
  std::list<UsersRunner> runners_;
  std::map<FairQueue::Ticket, Lane> lanes_;
  os::EventLoop::Watch review_timer_;
  os::EventLoop::Watch hold_timer_;
};

}  // namespace porpoise::accel
