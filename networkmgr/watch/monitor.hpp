// Keeps the cluster's status current, and turns its changes into events and runs of the script.
#pragma once

#include "networkmgr/watch/finding.hpp"
#include "networkmgr/watch/roster.hpp"
#include "networkmgr/watch/site_script.hpp"

namespace porpoise::networkmgr {

/// Use it under the loop's lock.
class Monitor {
 public:
  Monitor(os::EventLoop& loop, Registry& registry, Journal& journal);

  [[nodiscard]] Roster& roster() { return roster_; }

  proto::ClusterStatus look();

  /// Records a change of the registry, and passes it on to the nodes.
  void publish(const proto::Change& change);

  /// All calls are about to end, through no fault of the nodes.
  void await_returns();

  /// `problem` is empty if the manager listens as it was told to.
  void note_frontage(std::string page_url, std::string problem);

 private:
  using Identity = std::tuple<std::string, std::int64_t, std::int64_t, std::int64_t>;

  void look_after(os::Clock::duration delay);
  void tick();
  void renew_what_is_due();
  [[nodiscard]] Findings own_findings(const Sightings& sightings,
                                      proto::ClusterStatus& certificates) const;
  void record(const proto::ClusterStatus& status);
  void record_state(const proto::ClusterStatus& status);

  os::EventLoop& loop_;
  Registry& registry_;
  Journal& journal_;
  Roster roster_;
  SiteScript script_;
  std::string page_url_;
  std::string frontage_problem_;

  /// Until then, nodes may still be on their way back to a manager that has restarted.
  os::Deadline quiet_until_{};
  /// The same after a standstill, when all may seem well until the ends of their calls arrive.
  os::Deadline deaf_until_{};
  std::string state_;
  std::map<Identity, proto::Finding> recorded_;

  os::Deadline last_tick_ = os::Clock::now();
  os::Deadline next_renewal_{};
  os::EventLoop::Watch tick_timer_;
  std::map<os::Deadline, os::EventLoop::Watch> looks_;
};

}  // namespace porpoise::networkmgr
