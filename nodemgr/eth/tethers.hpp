// The TCP connections between hosts that become programs' tethers.
//
// The caller's manager connects, sends a random token, and waits for the callee's to confirm it. It
// then names that token in its call, which goes over TLS.
#pragma once

#include <list>

#include "nodemgr/base/acceptor.hpp"
#include "nodemgr/eth/interface.hpp"

namespace porpoise::nodemgr::eth {

/// Use it under the loop's lock.
class Tethers {
 public:
  using OnDialled = std::function<void(Result<os::Fd>)>;

  static Result<std::unique_ptr<Tethers>> listen(os::EventLoop& loop, std::uint16_t port);
  explicit Tethers(os::EventLoop& loop) : loop_(loop) {}

  /// Unless this fails, `on_dialled` runs once, later.
  Result<> dial(const IpAddress& address, std::uint16_t port, std::uint64_t token,
                OnDialled on_dialled);

  /// Invalid if none has come with that token.
  os::Fd pick_up(std::uint64_t token);

 private:
  struct Pending {
    os::Fd socket;
    std::optional<std::uint64_t> token{};  // Once it has been sent or received.
    OnDialled on_dialled{};
    std::string callee{};
    os::EventLoop::Watch watch{};
    os::EventLoop::Watch expiry{};
  };
  using Place = std::list<Pending>::iterator;

  void on_dial_ready(Place dial, std::uint64_t token);
  void end_dial(Place dial, int error);
  void park(os::Fd socket);
  void on_parked_ready(Place parked);

  os::EventLoop& loop_;
  std::list<Pending> dials_;
  std::list<Pending> parked_;
  std::unique_ptr<Acceptor> acceptor_;
};

/// The far end's address.
IpAddress far_address_of(int tether);

/// Of the route that it takes.
std::uint32_t mtu_of(int tether);

}  // namespace porpoise::nodemgr::eth
