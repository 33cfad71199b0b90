#include "nodemgr/broker/probe.hpp"

#include <algorithm>

#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

constexpr std::size_t kMostRemembered = 1024;

std::optional<std::uint16_t> bind_to(int socket, const Address& address) {
  auto [name, size] = Endpoint{address, 0}.name();
  auto* const plain = reinterpret_cast<sockaddr*>(&name);
  const bool is_bound =
      ::bind(socket, plain, size) == 0 && ::getsockname(socket, plain, &size) == 0;
  const auto bound = is_bound ? Endpoint::of(name) : std::nullopt;
  return bound ? std::optional(bound->port) : std::nullopt;
}

}  // namespace

void Probe::send(const Endpoint& to, std::uint64_t number) const {
  const auto [name, size] = to.name();
  ::sendto(socket_.get(), &number, sizeof number, MSG_DONTWAIT | MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&name), size);
}

bool Probe::has_heard(const Address& from, std::uint64_t number) {
  for (std::size_t count = 0; count < kMostRemembered; ++count) {
    sockaddr_storage name{};
    socklen_t size = sizeof name;
    std::uint64_t said = 0;
    if (::recvfrom(socket_.get(), &said, sizeof said, MSG_DONTWAIT,
                   reinterpret_cast<sockaddr*>(&name), &size) < 0) {
      break;
    }
    heard_.emplace_front(Endpoint::of(name).value_or(Endpoint()).address, said);
  }
  heard_.resize(std::min(heard_.size(), kMostRemembered));
  return std::ranges::find(heard_, std::pair(from, number)) != heard_.end();
}

std::shared_ptr<Probe> Probes::at(uid_t user, const Place& place, const Address& address,
                                  os::Fd fresh) {
  std::erase_if(probes_, [](const auto& each) { return each.second.expired(); });
  std::weak_ptr<Probe>& known = probes_[{user, place.network, address}];
  if (auto probe = known.lock()) {
    return probe;
  }
  const bool is_fit =
      tcp::option<int>(fresh.get(), SOL_SOCKET, SO_PROTOCOL) == IPPROTO_UDP &&
      tcp::option<int>(fresh.get(), SOL_SOCKET, SO_TYPE) == SOCK_DGRAM &&
      tcp::option<std::uint64_t>(fresh.get(), SOL_SOCKET, SO_NETNS_COOKIE) == place.network;
  const auto port = is_fit ? bind_to(fresh.get(), address) : std::nullopt;
  auto probe = port ? std::make_shared<Probe>(std::move(fresh), *port) : nullptr;
  known = probe;
  return probe;
}

}  // namespace porpoise::sockets
