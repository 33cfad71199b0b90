#include "supersockets/preload/datagram_socket.hpp"

#include "supersockets/preload/process.hpp"
#include "supersockets/preload/settings.hpp"

namespace porpoise::sockets {

constinit Forever<Pool<DatagramSocket>> datagram_sockets;

void DatagramSocket::note_dialled() {
  note_use();
  release(Reason::rerouted);
  own_.connected = udp::connected_end(descriptor());
}

void DatagramSocket::note_exit() {
  release(Reason::program_ended);
  for (const auto& flow : own_.outgoing) {
    flow->outlet->settle(descriptor());
  }
  Socket::note_exit();
}

void DatagramSocket::note_option(int level, int name) {
  if (!udp::is_harmless_option(level, name)) {
    return pin(Reason::option);
  }
  note_use();
  if (level == SOL_SOCKET && (name == SO_RCVBUF || name == SO_RCVBUFFORCE)) {
    release_inlets(Reason::option);  // Their size follows the buffer's.
  } else if (is_attended()) {
    refresh_blocking();
  }
}

bool DatagramSocket::is_engaged() const noexcept {
  return (is_attended() && !own_.inlets.empty()) || own_.is_evicting ||
         std::ranges::any_of(own_.flows.all(),
                             [](auto& one) { return one->stage != Stage::quiet; });
}

void DatagramSocket::note_use() {
  if (state_.share.needs_claim()) {
    state_.share.claim();
    own_.connected = udp::connected_end(descriptor());
    // What we got by fork we read on, beside the parent. What it has had since, the broker returns.
    for (const auto& inlet : own_.inlets) {
      inlet->ring.reader->has_heir = 1;
    }
    seal_inlets(Reason::shared);
    if (state_.share.is_leased() && !own_.is_leased) {
      evict(Reason::shared);
    }
    tend_lease();
  }
  if (own_.is_evicting) {
    wait_until([this] { return !own_.is_evicting; }, kPatience, std::chrono::milliseconds(20));
  }
}

void DatagramSocket::evict(Reason reason) {
  const os::Fd handle = udp::handle_of(descriptor());
  const Message message{
      .kind = Message::Kind::evict, .reason = reason, .role = Role::receiver, .id = id()};
  own_.is_evicting = true;
  engagements->add(id(), *this);
  if (handle && broker->join() && broker->send(message, std::array{handle.get()}, kPatience)) {
    wait_until([this] { return !own_.is_evicting; }, kPatience, std::chrono::milliseconds(1));
  }
  own_.is_evicting = false;
  engagements->remove(id());
}

void DatagramSocket::tend_slowly() {
  note_use();
  if (state_.share.is_contested()) {
    release(Reason::shared);
  }
  tend_lease();
}

void DatagramSocket::tend_lease() {
  if (state_.share.needs_claim()) {
    return;
  }
  for (const auto& flow : own_.outgoing) {
    flow->outlet->ring.writer->descriptor.store(static_cast<std::uint64_t>(descriptor()),
                                                std::memory_order_relaxed);
  }
  tend_inlets();
  update_attendance();
  const auto is_pending = [](auto& inlet) { return !inlet->is_open() && !inlet->is_sealed(); };
  if (std::ranges::any_of(own_.inlets, is_pending) && !is_awaited_in_kernel()) {
    for (const auto& inlet : own_.inlets) {
      is_pending(inlet) ? inlet->open() : void();
    }
  }
  own_.needs_care = std::ranges::any_of(own_.inlets, is_pending) ||
                    (settings().eager && !is_attended() && state_.pinned == Reason::none);
}

void DatagramSocket::tend_inlets() {
  for (const auto& inlet : own_.inlets) {
    if (inlet->ring.is_leaving()) {
      inlet->seal(inlet->ring.leaving());
    }
  }
  std::erase_if(own_.inlets, [](const auto& inlet) {
    return inlet->is_sealed() && inlet->ring.cursor().is_spent();
  });
  const bool is_leased = std::ranges::any_of(
      own_.flows.all(), [](auto& flow) { return flow->was_leased && flow->stage != Stage::quiet; });
  if (std::exchange(own_.is_leased, is_leased) && !is_leased) {
    state_.share.end_lease();
  }
}

bool DatagramSocket::listens_eagerly() {
  if (!settings().eager || state_.share || state_.pinned != Reason::none || is_vacated() ||
      state_.registrations.any_is_exposed() || is_borrowed() || !broker->join()) {
    return false;
  }
  const auto bell = is_engaged() || is_attended() ? state_.bell : bells->own_bell();
  state_.bell = bell.value_or(0);
  return bell.has_value();
}

void DatagramSocket::update_attendance() {
  const bool is_exposed = state_.registrations.any_is_exposed();
  if (is_exposed) {
    release_inlets(Reason::epoll);
  }
  // What could not be given back is then found only by a read.
  const bool serves = !own_.inlets.empty() && !is_exposed;
  const bool attends = listens_eagerly() || !own_.inlets.empty();
  const bool begins_to_serve = serves && !own_.is_served;
  if (attends && (!is_attended() || begins_to_serve)) {
    refresh_blocking();
    if (state_.registrations.alert(*this, state_.bell) && begins_to_serve) {
      state_.registrations.take_over(descriptor());
    }
  }
  if (own_.is_served && !serves) {
    state_.registrations.hand_back();
  }
  own_.is_served = serves;
  attended_.store(attends, std::memory_order_relaxed);
}

void DatagramSocket::release(Flow& flow, Reason reason) {
  if (flow.stage != Stage::offered) {
    return;
  }
  if (flow.outlet) {
    flow.outlet->ring.stop(reason);
  }
  flow.stage = Stage::released;
  broker->send({.kind = Message::Kind::release, .reason = reason, .id = flow.id}, {}, kPatience);
}

void DatagramSocket::seal_inlets(Reason reason) {
  for (const auto& inlet : own_.inlets) {
    must_wait_for_kernel(*inlet);  // The last time at which that can be told.
    inlet->seal(reason);
  }
}

void DatagramSocket::release_inlets(Reason reason) {
  seal_inlets(reason);
  for (const auto& flow : own_.flows.all()) {
    flow->role == Role::receiver ? release(*flow, reason) : void();
  }
}

void DatagramSocket::release(Reason reason) {
  if (state_.share.needs_claim()) {
    return;
  }
  // With `closed` the broker would forget the flow, which only unlist() asks for.
  reason = reason == Reason::closed ? Reason::rerouted : reason;
  release_inlets(reason);
  for (const auto& flow : own_.flows.all()) {
    release(*flow, reason);
  }
}

void DatagramSocket::give_back_inlets() {
  for (const auto& inlet : own_.inlets) {
    inlet->give_back();
    if (inlet->ring.cursor().is_returned() && own_.flows.find(inlet->id)) {
      broker->send(
          {.kind = Message::Kind::release, .reason = inlet->ring.leaving(), .id = inlet->id}, {},
          kPatience);
    }
  }
}

void DatagramSocket::demote(Reason reason) {
  note_use();
  ++state_.yielders;
  release(reason);
  const std::vector inlets = own_.inlets;
  give_back_inlets();
  const auto is_given_back = [&] { return std::ranges::all_of(inlets, &Inlet::is_given_back); };
  if (state_.share && !own_.is_leased && (state_.share.is_leased() || !is_given_back())) {
    evict(reason);
  }
  wait_until(is_given_back, kPatience, std::chrono::milliseconds(1));
  --state_.yielders;
}

void DatagramSocket::pin_for_borrower(Reason reason, int fd) {
  const auto own = udp::own_end(fd);
  const auto is_its = [&](auto& flow) { return own && flow->route.local.port == own->port; };
  if (own_.is_leased && std::ranges::none_of(own_.flows.all(), is_its)) {
    return;  // The borrower has put something else at that number.
  }
  mark_pinned(reason);
  release(reason);
  for (const auto& inlet : own_.inlets) {
    inlet->seal(reason);
  }
  give_back_inlets();
  if (!own_.is_leased && state_.share.is_leased()) {
    evict_for_borrower({.kind = Message::Kind::evict, .reason = reason, .role = Role::receiver},
                       udp::handle_of(fd).get(), kPatience);
  }
  // The mail stays for the parent, which has the descriptors to tidy up with.
  const timespec nap = to_timespec(std::chrono::microseconds(200));
  for (const Time deadline = Clock::now() + kPatience;
       !std::ranges::all_of(own_.inlets, &Inlet::is_given_back) && Clock::now() < deadline;) {
    ::ppoll(nullptr, 0, &nap, nullptr);
  }
}

void DatagramSocket::leave_before_close() {
  ++state_.yielders;
  seal_inlets(Reason::closed);
  for (const auto& inlet : own_.inlets) {
    state_.share ? void() : inlet->ring.discard();
  }
  // A child may have the socket, and not these.
  if (std::ranges::any_of(own_.inlets, [](const auto& inlet) {
        return !inlet->is_inherited && !inlet->ring.cursor().is_spent();
      })) {
    demote(Reason::shared);
  }
  for (const std::vector outgoing = own_.outgoing; const auto& flow : outgoing) {
    if (const std::shared_ptr<Outlet> outlet = flow->outlet) {
      outlet->ring.stop(Reason::closed);
      wait_until([&] { return outlet->settle_for_good(descriptor()); }, kPatience,
                 std::chrono::milliseconds(1));
    }
  }
  for (const auto& flow : own_.flows.all()) {
    engagements->remove(flow->id);
    unlist(*flow);
  }
  own_.outgoing.clear();
  own_.flows = {};
  tend_lease();
  --state_.yielders;
}

void DatagramSocket::note_fork() {
  for (const auto& inlet : own_.inlets) {
    inlet->is_inherited = true;
  }
}

void DatagramSocket::forget_leases_in_child() {
  for (const auto& flow : own_.outgoing) {
    flow->outlet->forget_in_child();
  }
  State kept;
  kept.inlets = std::move(own_.inlets);
  kept.peeked = own_.peeked;
  own_ = std::move(kept);
}

void DatagramSocket::recycle() {
  for (const auto& flow : own_.flows.all()) {
    engagements->remove(flow->id);
    unlist(*flow);
  }
  own_ = {};
  datagram_sockets->give_back(*this);
}

}  // namespace porpoise::sockets
