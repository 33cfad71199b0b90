// What one node has done lately. Time is passed in.
#pragma once

#include <deque>

#include "networkmgr/watch/sighting.hpp"
#include "sisci/os/doorbell.hpp"

namespace porpoise::networkmgr {

struct Patience {
  /// For a bad pulse to be believed, and for the suspect to answer a poll meanwhile.
  os::Clock::duration doubt;
  /// For neighbours to notice that a node has come or gone.
  os::Clock::duration settling;
  /// For a node that reports each second.
  os::Clock::duration ethernet;
  os::Clock::duration training;
  unsigned flap_limit;
  os::Clock::duration flap_window;

  static Patience from(const Config& config);
};

class History {
 public:
  void on_joined(os::Deadline now);
  void on_left(os::Deadline now, const Patience& patience);
  void on_heard(os::Deadline now, const Patience& patience);
  /// False if it owes an answer already.
  bool on_polled(os::Deadline now);
  /// Returns the neighbours whose pulse has turned bad.
  std::vector<NodeId> on_report(proto::NodeStatus report, os::Deadline now);

  /// It and its neighbours have found each other, so it is no longer changing.
  void on_judged_up() { changed_ = {}; }
  /// Its neighbours have missed it, and it did not answer in time.
  void on_judged_lost(os::Deadline now);
  /// The manager itself has stood still, so what it has not heard means nothing.
  void forgive(os::Deadline now);

  [[nodiscard]] bool has_answered_since(os::Deadline time) const { return heard_ > time; }
  [[nodiscard]] bool is_late(os::Deadline now, const Patience& patience) const;
  [[nodiscard]] bool is_changing(os::Deadline now, const Patience& patience) const {
    return now - changed_ < patience.settling;
  }

  /// Its pulses are as it reported them.
  [[nodiscard]] Sighting sighting(os::Deadline now, const Patience& patience) const;
  [[nodiscard]] bool doubts(std::size_t fabric, NodeId neighbour, os::Deadline now,
                            const Patience& patience) const;

 private:
  using Times = std::deque<os::Deadline>;

  struct AdapterHistory {
    os::Deadline enabled{};
    Times failures{};
    std::map<NodeId, os::Deadline> bad_since{};
  };

  Contact contact_ = Contact::silent;
  bool is_lost_ = false;
  os::Deadline changed_{};
  os::Deadline back_{};
  os::Deadline heard_{};
  std::optional<os::Deadline> polled_;
  proto::NodeStatus report_;
  Times failures_;
  std::array<AdapterHistory, local::kMaxAdapters> adapters_;
};

}  // namespace porpoise::networkmgr
