// The nodes that a node manager reaches over the network.
#pragma once

#include "sisci/local/messages.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::local {

/// `manager` is whatever can ask() one.
Result<std::vector<OtherHost>> list_other_hosts(auto& manager) {
  std::vector<OtherHost> hosts;
  for (ListHosts request;; request.after = hosts.back().node) {
    const HostPage page = TRY(manager.ask(request));
    if (page.hosts.empty()) {
      return hosts;
    }
    hosts.insert(hosts.end(), page.hosts.begin(), page.hosts.end());
  }
}

}  // namespace porpoise::local
