// Sending from a UDP socket. As in the kernel, a full receiver never holds up the sender.
#include "supersockets/preload/datagram_socket.hpp"
#include "supersockets/preload/settings.hpp"

namespace porpoise::sockets {

bool DatagramSocket::leaves_sending_to_kernel() const noexcept {
  return own_.outgoing.empty() && !settings().eager;
}

std::optional<Endpoint> DatagramSocket::destination_of(const msghdr& header) const noexcept {
  if (header.msg_name == nullptr) {
    return own_.connected;
  }
  const auto named = udp::endpoint_in(header.msg_name, header.msg_namelen);
  const bool is_foreign = named && own_.family == AF_INET &&
                          static_cast<const sockaddr*>(header.msg_name)->sa_family != AF_INET;
  return is_foreign ? std::nullopt : named;
}

Flow* DatagramSocket::flow_to(const Endpoint& peer) noexcept {
  const auto found = std::ranges::find(own_.outgoing, peer, &Flow::peer);
  return found != own_.outgoing.end() ? found->get() : nullptr;
}

/// Returns the flow if it can take the datagram after all.
std::shared_ptr<Flow> DatagramSocket::prepare_sending(const Endpoint& peer) {
  using namespace std::chrono_literals;
  const Flow* const leased = flow_to(peer);
  auto flow = leased != nullptr ? own_.flows.find(leased->id) : note_traffic(Role::sender, peer);
  if (!flow) {
    return nullptr;
  }
  const auto starts = [&] {
    return flow->outlet &&
           flow->outlet->start(descriptor(), flow->has_used_kernel || !settings().eager);
  };
  if (settings().eager && flow->stage == Stage::offered &&
      std::exchange(flow->may_wait_eagerly, false)) {
    wait_until([&] { return flow->stage != Stage::offered || starts(); }, settings().eager_wait,
               1ms);
  }
  if (starts()) {
    return flow;
  }
  // What the reader has given back goes first.
  if (const std::shared_ptr<Outlet> outlet = flow->outlet; outlet && outlet->ring.is_leaving()) {
    wait_until([&] { return outlet->settle(descriptor()); }, kPatience, 1ms);
  }
  flow->has_used_kernel = true;
  return nullptr;
}

long DatagramSocket::send_on(const Flow& flow, const Buffers& buffers, std::size_t size) {
  Outlet& outlet = *flow.outlet;
  if (size > outlet.largest) [[unlikely]] {
    return kAskKernel;
  }
  if (!outlet.writer.admit(size)) [[unlikely]] {
    return static_cast<long>(size);
  }
  if (size != 0) {
    buffers.copy_to({outlet.writer.place(size), {}}, copier::Route::cached);
  }
  const flow::Writer::Commit committed = outlet.writer.commit(size);
  if (committed == flow::Writer::Commit::in_doubt) [[unlikely]] {
    const std::shared_ptr<Outlet> held = flow.outlet;
    std::optional<bool> counts;
    wait_until([&] { return (counts = held->writer.last_counts()).has_value(); }, kPatience,
               std::chrono::milliseconds(1));
    held->ring_reader();
    return counts.value_or(true) ? static_cast<long>(size) : kStartAgain;
  }
  if (committed == flow::Writer::Commit::must_ring) {
    outlet.ring_reader();
  }
  return static_cast<long>(size);
}

long DatagramSocket::send(const msghdr& header, int flags) {
  constexpr int kEverydayFlags = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CONFIRM | MSG_EOR;
  if ((flags & ~kEverydayFlags) != 0) [[unlikely]] {
    pin(Reason::option);
    return kAskKernel;
  }
  const std::span pieces(header.msg_iov, header.msg_iovlen);
  const Extent extent = extent_of(pieces);
  const std::optional<Endpoint> peer = destination_of(header);
  if (!peer || !extent.is_valid || extent.has_null) [[unlikely]] {
    return kAskKernel;
  }
  if (const Flow* flow = flow_to(*peer); flow != nullptr && flow->outlet->is_flowing()) [[likely]] {
    return send_on(*flow, Buffers(pieces), extent.size);
  }
  const std::shared_ptr<Flow> flow = prepare_sending(*peer);
  // Its family may have become known only now.
  return flow && destination_of(header) ? send_on(*flow, Buffers(pieces), extent.size) : kAskKernel;
}

}  // namespace porpoise::sockets
