// A node's dis0 while it exists: the device, and the thread that serves it.
#pragma once

#include "netif/relay.hpp"

namespace porpoise::netif {

class Interface {
 public:
  /// `on_failure` is rung if it stops by itself.
  static Result<std::unique_ptr<Interface>> start(const SessionOptions& options,
                                                  const Addressing& addressing,
                                                  const os::Doorbell& on_failure);
  Interface(Session session, Addressing addressing, std::vector<sockets::Subnet> addresses, Tun tun)
      : session_(std::move(session)),
        addressing_(std::move(addressing)),
        addresses_(std::move(addresses)),
        tun_(std::move(tun)) {}
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  ~Interface();

  [[nodiscard]] const Addressing& addressing() const { return addressing_; }

  /// Gives it a carrier while any link is up. Fails once it has stopped.
  Result<> tend();
  [[nodiscard]] local::InterfaceStatus status() const;

 private:
  Session session_;
  Addressing addressing_;
  std::vector<sockets::Subnet> addresses_;
  Tun tun_;
  bool has_carrier_ = false;
  std::unique_ptr<Relay> relay_;
  std::future<Result<>> outcome_;
  std::jthread thread_;
};

}  // namespace porpoise::netif
