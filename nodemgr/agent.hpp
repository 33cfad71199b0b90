// Runs a node as the network manager assigns, and as it last did while that is away.
#pragma once

#include <list>
#include <thread>

#include "nodemgr/assignment.hpp"
#include "nodemgr/lending.hpp"
#include "nodemgr/report.hpp"
#include "nodemgr/uplink.hpp"

namespace porpoise::nodemgr {

class Agent {
 public:
  /// `own` is from the command line. Its certificates' directory holds the assignments too.
  static Result<std::unique_ptr<Agent>> start(os::EventLoop& loop, Settings own);
  Agent(os::EventLoop& loop, Settings own, StoredAssignments stored);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent();

  /// Runs the loop until somebody else stops it.
  void run();
  /// After that, as Node::wind_down().
  void wind_down();

 private:
  [[nodiscard]] control::Identity identity() const;
  [[nodiscard]] std::vector<std::string> manager_addresses() const;

  /// Without the lock, and while the loop does not run.
  Result<> open_node();
  void close_node();
  void reopen_after(os::Clock::duration delay);

  void obey(const proto::ToNode& order);
  void take(const proto::Assignment& assignment);
  void note_taken(const Result<>& outcome);
  void take_certificate(const std::string& certificate);
  void on_lost(const std::string& why);
  void show_management();

  void report(std::uint64_t answers = 0);
  void answer(std::uint64_t serial, const Result<proto::Outcome>& outcome);
  Result<proto::Outcome> set_link(const proto::LinkRequest& request);
  Result<> fetch(const local::FetchPackage& request, PoolCounter::OnPiece on_piece);
  void take_part_in_test(const proto::ToNode& order);

  os::EventLoop& loop_;
  const Settings own_;
  const proto::Assignment seed_;
  proto::Assignment assignment_;
  std::string former_manager_;
  std::optional<Settings> in_force_;
  std::uint64_t generation_in_force_ = 0;
  std::string problem_;  // Why the assignment is not in force.
  local::Management management_;
  bool must_reopen_ = false;

  Reporter reporter_;
  Lending lending_{loop_};
  std::unique_ptr<Node> node_;  // Null while it cannot be opened.
  os::EventLoop::Watch reopen_timer_;
  os::EventLoop::Watch report_timer_;
  std::unique_ptr<Uplink> uplink_;
  std::list<std::pair<std::atomic<bool>, std::jthread>> testers_;  // Each with whether it is done.
};

}  // namespace porpoise::nodemgr
