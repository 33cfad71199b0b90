#include "nodemgr/eth/tethers.hpp"

#include <netinet/tcp.h>

#include "sisci/fabric/eth/tether_record.hpp"
#include "sisci/fabric/eth/udp_carrier.hpp"
#include "sisci/local/runtime_dir.hpp"

namespace porpoise::nodemgr::eth {
namespace {

using fabric::eth::set_option;
using fabric::eth::socket_option;
using fabric::eth::SocketAddress;

// Anyone can connect, so they must not be able to take all of our descriptors.
constexpr std::size_t kMostParked = 512;
constexpr std::chrono::milliseconds kDialPatience{3500};
static_assert(kDialPatience < local::kRequestTimeout);

os::Fd made_ready_for_programs(os::Fd tether) {
  set_option(tether.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_option<int>(tether.get(), SOL_SOCKET, SO_RCVLOWAT, sizeof(fabric::eth::TetherRecord));
  // A host that has restarted answers a probe with a reset. One that is silent for 20 minutes is
  // given up; until then that is a link which may return.
  set_option(tether.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(tether.get(), IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set_option(tether.get(), IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(tether.get(), IPPROTO_TCP, TCP_KEEPCNT, 120);
  return tether;
}

}  // namespace

Result<std::unique_ptr<Tethers>> Tethers::listen(os::EventLoop& loop, std::uint16_t port) {
  os::Fd listener = TRY(open_ip_socket(SOCK_STREAM));
  SocketAddress own(socket_option<int>(listener.get(), SO_DOMAIN), {}, port);
  // Our predecessor's tethers live on in programs.
  if (!set_option(listener.get(), SOL_SOCKET, SO_REUSEADDR, 1) ||
      ::bind(listener.get(), own.get(), own.size()) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    return fail_errno(errno, "listen on TCP port {} for the eth fabric", port);
  }
  auto tethers = std::make_unique<Tethers>(loop);
  tethers->acceptor_ = TRY(Acceptor::create(
      loop, std::move(listener), [raw = tethers.get()](os::Fd fd) { raw->park(std::move(fd)); }));
  return tethers;
}

Result<> Tethers::dial(const IpAddress& address, std::uint16_t port, std::uint64_t token,
                       OnDialled on_dialled) {
  // Built apart, so that a failure leaves nothing behind.
  std::list<Pending> fresh;
  fresh.push_back({TRY(open_ip_socket(SOCK_STREAM))});
  const auto dial = fresh.begin();
  dial->on_dialled = std::move(on_dialled);
  dial->callee = fmt::format("TCP port {} of {}", port, fabric::eth::text_of(address));
  SocketAddress far(socket_option<int>(dial->socket.get(), SO_DOMAIN), address, port);
  if (::connect(dial->socket.get(), far.get(), far.size()) != 0 && errno != EINPROGRESS) {
    dial->expiry = loop_.after({}, [this, dial, error = errno] { end_dial(dial, error); });
  } else {
    dial->watch =
        TRY(loop_.watch(dial->socket.get(), [this, dial, token] { on_dial_ready(dial, token); }));
    dial->watch.want(false, true);
    dial->expiry = loop_.after(kDialPatience, [this, dial] { end_dial(dial, ETIMEDOUT); });
  }
  dials_.splice(dials_.end(), fresh);
  return {};
}

void Tethers::on_dial_ready(Place dial, std::uint64_t token) {
  const int socket = dial->socket.get();
  if (!dial->token) {
    if (::send(socket, &token, sizeof token, MSG_NOSIGNAL) != sizeof token) {
      return end_dial(dial, errno);
    }
    dial->token = token;
    return dial->watch.want(true, false);
  }
  char confirmation = 0;
  const ssize_t size = ::recv(socket, &confirmation, 1, 0);
  if (size >= 0 || errno != EAGAIN) {
    end_dial(dial, size == 1 ? 0 : size == 0 ? ECONNRESET : errno);
  }
}

void Tethers::end_dial(Place dial, int error) {
  dial->watch.reset();
  const OnDialled on_dialled = std::move(dial->on_dialled);
  Result<os::Fd> outcome =
      error == 0 ? Result<os::Fd>(made_ready_for_programs(std::move(dial->socket)))
                 : fail(Errc::node_unreachable,
                        "cannot reach {}: {}; check that its node manager runs, and the firewalls",
                        dial->callee, std::generic_category().message(error));
  dials_.erase(dial);
  on_dialled(std::move(outcome));
}

void Tethers::park(os::Fd socket) {
  if (parked_.size() == kMostParked) {
    const auto nameless = std::find_if(parked_.begin(), parked_.end(),
                                       [](const Pending& each) { return !each.token; });
    parked_.erase(nameless != parked_.end() ? nameless : parked_.begin());
  }
  set_option<int>(socket.get(), SOL_SOCKET, SO_RCVLOWAT, sizeof(std::uint64_t));
  const auto parked = parked_.insert(parked_.end(), {std::move(socket)});
  parked->expiry = loop_.after(local::kRequestTimeout, [this, parked] { parked_.erase(parked); });
  if (auto watch = loop_.watch(parked->socket.get(), [this, parked] { on_parked_ready(parked); })) {
    parked->watch = std::move(*watch);
  }
}

void Tethers::on_parked_ready(Place parked) {
  std::uint64_t token = 0;
  parked->watch.reset();
  if (::recv(parked->socket.get(), &token, sizeof token, 0) == sizeof token &&
      ::send(parked->socket.get(), "", 1, MSG_NOSIGNAL) == 1) {
    parked->token = token;
  } else {
    parked_.erase(parked);
  }
}

os::Fd Tethers::pick_up(std::uint64_t token) {
  const auto parked = std::find_if(parked_.begin(), parked_.end(),
                                   [token](const Pending& each) { return each.token == token; });
  if (parked == parked_.end()) {
    return {};
  }
  os::Fd tether = made_ready_for_programs(std::move(parked->socket));
  parked_.erase(parked);
  return tether;
}

IpAddress far_address_of(int tether) {
  SocketAddress far;
  socklen_t size = far.size();
  ::getpeername(tether, far.get(), &size);
  return far.ip();
}

std::uint32_t mtu_of(int tether) {
  constexpr std::uint32_t kLeastOfAnyRoute = 576;
  std::uint32_t mtu = 0;
  socklen_t size = sizeof mtu;
  return ::getsockopt(tether, IPPROTO_IP, IP_MTU, &mtu, &size) == 0 ? mtu : kLeastOfAnyRoute;
}

}  // namespace porpoise::nodemgr::eth
