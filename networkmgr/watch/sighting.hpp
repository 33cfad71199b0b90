// What is known of the nodes at one moment. Time has been dealt with: a bad pulse that is too new
// to be believed is AWAITED here.
#pragma once

#include "networkmgr/config/plan.hpp"
#include "proto/network.pb.h"

namespace porpoise::networkmgr {

/// Over Ethernet.
enum class Contact : std::uint8_t {
  attending,
  late,    ///< It attends, but owes the answer to a poll.
  closed,  ///< Its host ended the call, so the host was alive then.
  silent,
};

struct Sighting {
  Contact contact = Contact::silent;
  bool has_ever_joined = true;
  /// It came or went so lately that its neighbours' reports may not show that yet.
  bool is_changing = false;
  local::AdapterMask just_enabled = 0;  ///< The same for its adapters.
  /// It has attended for so long that no call to it or from it can have failed in its absence.
  bool is_steady = false;

  proto::NodeStatus report{};  ///< Its latest.

  std::string incompatibility{};  ///< Why its call was refused.
  std::string rivalry{};          ///< Who else claims its id.
  bool is_flapping = false;
  local::AdapterMask flapping_adapters = 0;

  [[nodiscard]] bool attends() const {
    return contact == Contact::attending || contact == Contact::late;
  }

  /// Null if it has no such adapter.
  [[nodiscard]] const proto::AdapterStatus* adapter(std::size_t fabric) const {
    const auto index = static_cast<int>(fabric);
    return index < report.adapters_size() ? &report.adapters(index) : nullptr;
  }

  /// Null unless that adapter watches `other`, or is cabled to it.
  [[nodiscard]] const proto::Neighbour* neighbour(std::size_t fabric, NodeId other) const {
    if (const proto::AdapterStatus* through = adapter(fabric)) {
      for (const proto::Neighbour& each : through->neighbours()) {
        if (each.node() == static_cast<std::uint32_t>(other)) {
          return &each;
        }
      }
    }
    return nullptr;
  }
};

/// One for each node of the plan.
using Sightings = std::map<NodeId, Sighting>;

}  // namespace porpoise::networkmgr
