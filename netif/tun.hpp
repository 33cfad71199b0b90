// The kernel's side of dis0.
#pragma once

#include "netif/addressing.hpp"
#include "sisci/os/fd.hpp"

namespace porpoise::netif {

/// The interface goes with this object. It starts without a carrier.
class Tun {
 public:
  static Result<Tun> create(std::span<const sockets::Subnet> addresses, std::uint32_t mtu);

  /// It does not block. Each read and write is an offload header and one packet.
  [[nodiscard]] int descriptor() const { return device_.get(); }
  Result<> set_carrier(bool is_on) const;

 private:
  explicit Tun(os::Fd device) : device_(std::move(device)) {}

  os::Fd device_;
};

}  // namespace porpoise::netif
