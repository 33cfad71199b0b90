#include "netif/interface.hpp"

#include <algorithm>

#include "control/log.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::netif {

Result<std::unique_ptr<Interface>> Interface::start(const SessionOptions& options,
                                                    const Addressing& addressing,
                                                    const os::Doorbell& on_failure) {
  Session session = TRY(Session::open(options));
  const std::vector addresses = TRY(addressing.addresses_of(session.node()));
  auto made = std::make_unique<Interface>(std::move(session), addressing, addresses,
                                          TRY(Tun::create(addresses, addressing.mtu)));
  auto relay = Relay::create(made->session_, addressing, made->tun_.descriptor());
  if (!relay && relay.error().code() == Errc::id_in_use) {
    return fail(Errc::id_in_use, "node {} has a dis_ipd already", number(made->session_.node()));
  }
  made->relay_ = TRY(std::move(relay));
  std::promise<Result<>> promise;
  made->outcome_ = promise.get_future();
  made->thread_ = std::jthread(
      [relay = made->relay_.get(), on_failure, promise = std::move(promise)]() mutable {
        promise.set_value(relay->run());
        on_failure.ring();
      });
  for (const sockets::Subnet& address : addresses) {
    log_info(fmt::format("{} has the address {}", kInterfaceName, address.text()));
  }
  return made;
}

Interface::~Interface() {
  if (relay_) {
    relay_->stop();
  }
}

Result<> Interface::tend() {
  if (outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    return outcome_.get();
  }
  const bool has_link = std::ranges::any_of(session_.adapters(), can_carry_packets);
  if (std::exchange(has_carrier_, has_link) != has_link) {
    log_info(fmt::format("{} has {} carrier", kInterfaceName, has_link ? "a" : "no"));
    return tun_.set_carrier(has_link);
  }
  return {};
}

local::InterfaceStatus Interface::status() const {
  local::InterfaceStatus status{
      .mtu = addressing_.mtu, .has_carrier = has_carrier_, .counts = relay_->counts()};
  for (const sockets::Subnet& address : addresses_) {
    status.addresses.push_back(address.text());
  }
  return status;
}

}  // namespace porpoise::netif
