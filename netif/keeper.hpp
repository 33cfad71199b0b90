// Keeps dis0 as the configuration wants it, and tells the node manager how it is doing.
#pragma once

#include "netif/interface.hpp"
#include "sisci/local/blocking_client.hpp"

namespace porpoise::netif {

class Keeper {
 public:
  /// What `own` sets holds in place of the cluster's configuration.
  Keeper(std::optional<NodeId> node, local::IpSettings own, os::Doorbell on_failure)
      : wanted_node_(node), own_(std::move(own)), on_failure_(std::move(on_failure)) {}

  /// Until `signals` is readable, or the interface fails. It outlasts the node manager.
  Result<> run(int signals);

 private:
  Result<> join();
  Result<local::IpSettings> report();
  Result<> follow(const local::IpSettings& configured);
  void note(const std::string& state);

  std::optional<NodeId> wanted_node_;
  local::IpSettings own_;
  os::Doorbell on_failure_;
  SessionOptions session_;
  std::optional<local::BlockingClient> manager_;
  std::unique_ptr<Interface> interface_;
  std::string state_;
};

}  // namespace porpoise::netif
