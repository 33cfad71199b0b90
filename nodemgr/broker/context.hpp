// What the parts of a broker share.
#pragma once

#include "nodemgr/broker/exchange.hpp"
#include "nodemgr/broker/ledger.hpp"
#include "sisci/fabric/fabric.hpp"

namespace porpoise::sockets {

struct Policy {
  std::uint64_t budget = 0;
  std::chrono::nanoseconds spin{};
  Rules rules{};
};

struct Context {
  /// Whether the kernel would send on it through dis0, and so needs the fabric too.
  [[nodiscard]] bool is_on_interface(const Route& route) const {
    return !route.stays_in_namespace() && std::ranges::any_of(interface, [&](const Subnet& own) {
      return own.address == route.local.address && own.contains(route.remote.address);
    });
  }

  nodemgr::Resources node;
  Ledger ledger;
  Policy policy;
  Exchange exchange;
  std::vector<std::shared_ptr<fabric::Fabric>> fabrics{};  ///< By adapter, once they are needed.
  std::uint64_t memory = 0;                                ///< What the leases hold.
  os::Deadline short_of_memory{};                          ///< When the budget last refused one.
  std::vector<Subnet> interface {};
  bool has_warned_of_interface = false;
  bool is_stopping = false;
};

}  // namespace porpoise::sockets
