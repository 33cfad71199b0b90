// A runner, as the worker sees it: the process in which one user's kernels run on one device.
#pragma once

#include <set>

#include "accel/format/messages.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::accel {

struct Site {
  std::filesystem::path runtime_dir;
  NodeId node{};
  std::filesystem::path cache_dir;  ///< Each user has a folder there, for the driver's files.
};

class Runner {
 public:
  /// Asks a process of its own, since a driver may crash or hang.
  static Result<std::vector<local::DeviceStatus>> find_devices(const Site& site);

  /// `on_exit` must not destroy it.
  static Result<std::unique_ptr<Runner>> start(os::EventLoop& loop, const Site& site, User user,
                                               const local::DeviceStatus& device,
                                               std::function<void()> on_exit);
  Runner(pid_t pid, os::Fd socket) : pid_(pid), socket_(std::move(socket)) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  /// Returns the socket on which the lane is then served.
  Result<os::Fd> add_lane(const OpenLane& request, NodeId program_node);

  void kill();
  [[nodiscard]] bool is_ending() const { return is_killed_ || status_; }
  /// Once it has ended: its exit status, or 128 and a signal.
  [[nodiscard]] std::optional<int> status() const { return status_; }

  std::set<std::string> loaded;  ///< The packages' checksums.
  bool has_served = false;
  os::Deadline used_at = os::Clock::now();

 private:
  const pid_t pid_;
  os::Fd socket_;
  os::Fd handle_;
  os::EventLoop::Watch watch_;
  bool is_killed_ = false;
  std::optional<int> status_;
};

/// Such as "signal 11 (Segmentation fault)".
std::string ending_text(int status);

}  // namespace porpoise::accel
