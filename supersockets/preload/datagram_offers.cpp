// A flow's way to its ring. Each end offers it once it has seen enough of it pass the kernel, so a
// ring only ever stands in for a way that works.
#include <fcntl.h>
#include <linux/netlink.h>

#include "supersockets/preload/datagram_socket.hpp"
#include "supersockets/preload/obstacles.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/settings.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

Duration pause_after(Reason refusal) {
  using namespace std::chrono_literals;
  // A parent that has just forked a worker for the socket is about to close it.
  return refusal == Reason::no_peer ? 0ms : refusal == Reason::shared ? 50ms : 1000ms;
}

}  // namespace

std::shared_ptr<Flow> DatagramSocket::note_traffic(Role role, const Endpoint& peer) {
  const bool is_eager = settings().eager;
  if ((!is_eager && !own_.flows.tally(role, peer)) || is_vacated()) {
    return nullptr;
  }
  auto flow = own_.flows.find_or_add(role, peer);
  if (flow && flow->stage == Stage::quiet && (++flow->sightings >= 2 || is_eager)) {
    offer(*flow, std::nullopt);
  }
  return flow;
}

void DatagramSocket::on_knock(const Route& route) {
  const auto own = udp::own_end(descriptor());
  if (own && own->port == route.local.port && !state_.share.needs_claim()) {
    const auto flow = own_.flows.find_or_add(Role::receiver, route.remote);
    if (flow && flow->stage == Stage::quiet) {
      offer(*flow, route);
    }
  }
}

void DatagramSocket::offer(Flow& flow, std::optional<Route> route) {
  const Time now = Clock::now();
  const bool is_draining = std::ranges::find(own_.inlets, flow.id, &Inlet::id) != own_.inlets.end();
  if (now < flow.not_before || is_draining || state_.yielders != 0 || is_borrowed() ||
      is_vacated() || !broker->join() || broker->silent) {
    return;
  }
  const int fd = descriptor();
  own_.family = tcp::option<int>(fd, SOL_SOCKET, SO_DOMAIN).value_or(AF_UNSPEC);
  own_.connected = udp::connected_end(fd);
  if (flow.role == Role::sender && obstacle() == Reason::none) {
    udp::bind_if_unbound(fd, own_.family);
  }
  route = route ? route : udp::route_to(fd, flow.peer);
  flow.not_before = now + pause_after(Reason::unknown);
  if (!route) {
    return;
  }
  flow.route = *route;
  const auto bell = is_engaged() || is_attended() ? state_.bell : bells->own_bell();
  const std::array proof{udp::handle_of(fd), udp::netlink(NETLINK_SOCK_DIAG),
                         udp::netlink(NETLINK_ROUTE)};
  if (const Reason reason = obstacle(); reason != Reason::none) {
    flow.not_before = now + pause_after(reason);
    return list(flow, reason);
  }
  if (!bell || !std::ranges::all_of(proof, &os::Fd::operator bool)) {
    return list(flow, bell && errno != EMFILE ? Reason::unverified : Reason::descriptors);
  }
  state_.bell = *bell;
  state_.share.note_offered();
  const os::Fd probe = make_probe(*route);
  const Message message{.kind = Message::Kind::offer,
                        .bell = *bell,
                        .role = flow.role,
                        .is_eager = settings().eager,
                        .id = flow.id,
                        .window = tcp::option<unsigned>(fd, SOL_SOCKET, SO_RCVBUF).value_or(0),
                        .route = *route};
  engagements->add(flow.id, *this);
  if (broker->send(message, std::array{proof[0].get(), bells->descriptor(*bell), proof[1].get(),
                                       proof[2].get(), probe.get()})) {
    flow.stage = Stage::offered;
    flow.is_listed = true;
    flow.was_leased = false;
  } else {
    engagements->remove(flow.id);
  }
}

Reason DatagramSocket::obstacle() const {
  const Reason common = common_obstacle();
  const bool raises_signals = (::fcntl(descriptor(), F_GETFL) & O_ASYNC) != 0;
  return common == Reason::none && raises_signals ? Reason::option : common;
}

void DatagramSocket::list(Flow& flow, Reason reason) {
  flow.is_listed |= broker->send({.kind = Message::Kind::list,
                                  .reason = reason,
                                  .role = flow.role,
                                  .id = flow.id,
                                  .route = flow.route});
  if (state_.pinned != Reason::none) {
    make_plain();
  }
}

void DatagramSocket::on_mail(const Mail& mail) {
  const Message& message = mail.message;
  const std::shared_ptr<Flow> flow = own_.flows.find(message.id);
  if (!flow) {
    own_.is_evicting = false;
  } else if (message.kind == Message::Kind::lease) {
    on_lease(flow, mail);
  } else if (message.kind == Message::Kind::ended) {
    on_ended(*flow, message.reason);
  } else if (flow->outlet) {
    flow->outlet->settle(descriptor());
  }
  tend_lease();
}

void DatagramSocket::on_lease(const std::shared_ptr<Flow>& flow, const Mail& mail) {
  if (flow->stage != Stage::offered || flow->was_leased) {
    return;
  }
  if (state_.pinned != Reason::none || !state_.share.begin_lease()) {
    return release(*flow, state_.pinned != Reason::none ? state_.pinned : Reason::shared);
  }
  flow->was_leased = own_.is_leased = true;
  if (flow->role == Role::sender && (flow->outlet = Outlet::map(mail, flow->route.remote))) {
    own_.outgoing.push_back(flow);
  } else if (auto inlet = flow->role == Role::receiver ? Inlet::map(mail, flow->route, own_.family)
                                                       : nullptr) {
    own_.inlets.push_back(std::move(inlet));
  } else {
    release(*flow, Reason::descriptors);
  }
}

void DatagramSocket::on_ended(Flow& flow, Reason reason) {
  if (std::exchange(flow.stage, Stage::quiet) == Stage::quiet) {
    return;
  }
  engagements->remove(flow.id);
  if (const std::shared_ptr<Outlet> outlet = std::exchange(flow.outlet, nullptr)) {
    outlet->ring.stop(reason);
    outlet->settle_for_good(descriptor());
    std::erase_if(own_.outgoing, [&](const auto& each) { return each.get() == &flow; });
  }
  if (const auto inlet = std::ranges::find(own_.inlets, flow.id, &Inlet::id);
      inlet != own_.inlets.end()) {
    (*inlet)->seal(reason);
    (*inlet)->ring.reader->writer_is_gone = 1;
  }
  flow.not_before = Clock::now() + (flow.was_leased ? Duration() : pause_after(reason));
  flow.may_wait_eagerly = flow.was_leased;
}

void DatagramSocket::on_broker_lost() {
  own_.is_evicting = false;
  for (const auto& flow : own_.flows.all()) {
    flow->is_listed = false;
    on_ended(*flow, Reason::manager_lost);
  }
  tend_lease();
}

}  // namespace porpoise::sockets
