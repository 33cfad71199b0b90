// What a node tells the network manager of itself.
#pragma once

#include "control/pci/discovery.hpp"
#include "nodemgr/node.hpp"
#include "proto/network.pb.h"

namespace porpoise::nodemgr {

class Reporter {
 public:
  void describe(Node& node, proto::NodeStatus& report);

 private:
  void describe_cards(const local::AdapterStatus& adapter, proto::AdapterStatus& report);

  // Scanning the bus takes too long to do for each report.
  std::vector<pci::Card> cards_;
  os::Deadline next_scan_{};
  std::map<std::string, std::pair<std::uint64_t, bool>> scanned_at_;  // Flaps and link, by device.
};

}  // namespace porpoise::nodemgr
