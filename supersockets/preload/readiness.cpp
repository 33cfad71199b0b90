// What a call on a socket would find, from its rings and from the kernel.
#include "supersockets/preload/stream_socket.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kOtherInput = POLLPRI | POLLRDBAND | POLLRDHUP;

}  // namespace

std::size_t StreamSocket::unread_in_ring() {
  Reader& reader = stream_.lease->reader;
  const std::size_t size = reader.unread();
  if (!reader.is_garbled()) [[likely]] {
    return size;
  }
  tcp::reset(descriptor());
  release(Reason::garbled);
  return 0;
}

std::optional<std::size_t> StreamSocket::unread() {
  await_unread_bytes();
  if (!stream_.lease) {
    return std::nullopt;
  }
  const Way way = incoming();
  return (way != Way::ring ? tcp::unread(descriptor()) : 0) +
         (way != Way::tcp ? unread_in_ring() : 0);
}

Readiness StreamSocket::readiness(std::uint32_t wanted, Vigil& vigil, bool edges) {
  Readiness found{.arrivals = stream_.tcp_received, .refusals = state_.refusals};
  std::uint32_t from_tcp = kInput | kOtherInput | kOutput;
  if (stream_.lease) [[likely]] {
    // Asked first: if the ring starts meanwhile, the look at it arms the bell.
    from_tcp = (incoming() != Way::ring ? kInput | kOtherInput : 0) |
               (outgoing() == Way::tcp ? kOutput : 0);
    look_at_rings(wanted, vigil, edges, found);
  }
  if (from_tcp != 0) [[unlikely]] {
    look_at_tcp(wanted & from_tcp, vigil, edges, found);
  }
  vigil.bells |= is_engaged() ? 1U << state_.bell : 0;
  return found;
}

void StreamSocket::look_at_rings(std::uint32_t wanted, Vigil& vigil, bool edges, Readiness& found) {
  Lease& lease = *stream_.lease;
  vigil.spin = std::max(vigil.spin, lease.spin);
  if ((wanted & kInput) != 0 && incoming() != Way::tcp) {
    std::size_t size = unread_in_ring();
    if (vigil.arming && (size == 0 || edges)) {
      lease.reader.arm();
      size = unread_in_ring();
      vigil.nap_at_most(lease.reader.is_unsettled() ? 1ms : kNoLimit);
    }
    found.events |= size != 0 && incoming() == Way::ring ? wanted & kInput : 0;
    found.arrivals += lease.reader.arrived();
  }
  if ((wanted & kOutput) != 0 && outgoing() == Way::ring) {
    const std::size_t enough = lease.writer.sure_room();
    if (vigil.arming && lease.writer.room(enough) < enough) {
      lease.writer.arm();
    }
    found.events |= lease.writer.room(enough) >= enough ? wanted & kOutput : 0;
  }
  if (vigil.arming && lease.end.is_leaving()) {
    const Duration so_far = Clock::now() - lease.leaving_since().value_or(Clock::now());
    vigil.nap_at_most(std::clamp<Duration>(so_far / 4, 1ms, 100ms));
  }
}

void StreamSocket::look_at_tcp(std::uint32_t wanted, Vigil& vigil, bool edges,
                               Readiness& found) const {
  pollfd entry{.fd = descriptor(), .events = static_cast<short>(wanted), .revents = 0};
  ::poll(&entry, 1, 0);
  const auto ready = static_cast<std::uint32_t>(static_cast<unsigned short>(entry.revents));
  found.events |= ready;
  found.arrivals += edges ? tcp::unread(entry.fd) : 0;
  watch_in_kernel(wanted, ready, vigil);
}

}  // namespace porpoise::sockets
