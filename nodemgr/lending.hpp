// Keeps the accelerator worker running while the node lends devices, and fetches packages for it.
#pragma once

#include "nodemgr/base/settings.hpp"
#include "nodemgr/pool_counter.hpp"
#include "nodemgr/uplink.hpp"

namespace porpoise::nodemgr {

/// Use it under the loop's lock. The worker outlives it.
class Lending {
 public:
  explicit Lending(os::EventLoop& loop) : loop_(loop) {}

  void follow(const Settings& settings);
  /// Why the worker does not run. Empty if it does, or may yet.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  /// The message that asks the network manager for it.
  proto::FromNode begin_fetch(const local::FetchPackage& request, PoolCounter::OnPiece on_piece);
  void on_piece(const proto::Piece& piece);
  void on_manager_lost(const std::string& why);

 private:
  void tend();
  Result<> start_worker();
  void reap();

  os::EventLoop& loop_;
  std::filesystem::path runtime_dir_;
  NodeId node_{};
  std::string problem_;
  pid_t child_ = 0;
  os::Deadline started_at_{};
  os::Fd child_handle_;
  os::EventLoop::Watch child_watch_;
  os::EventLoop::Watch timer_;
  std::map<std::uint64_t, PoolCounter::OnPiece> fetches_;
  std::uint64_t last_fetch_ = 0;
};

}  // namespace porpoise::nodemgr
