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

/// Its name or address, without port or brackets.
inline std::string host_of(const OtherHost& other) {
  const std::string host = other.address.substr(0, other.address.rfind(':'));
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

}  // namespace porpoise::local
