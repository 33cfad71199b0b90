// What a call on a socket would find, from its rings and from the kernel.
#include "supersockets/preload/socket.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

// poll() and epoll agree on these.
constexpr std::uint32_t kInput = POLLIN | POLLRDNORM;
constexpr std::uint32_t kOutput = POLLOUT | POLLWRNORM;
constexpr std::uint32_t kOtherInput = POLLPRI | POLLRDBAND | POLLRDHUP;
constexpr std::uint32_t kTrouble = POLLERR | POLLHUP | POLLNVAL;

}  // namespace

std::size_t Socket::unread_in_ring() {
  Reader& reader = state_.lease->reader;
  const std::size_t size = reader.unread();
  if (!reader.is_garbled()) [[likely]] {
    return size;
  }
  tcp::reset(descriptor());
  release(Reason::garbled);
  return 0;
}

std::size_t Socket::unread() {
  const Way way = incoming();
  return (way != Way::ring ? tcp::unread(descriptor()) : 0) +
         (way != Way::tcp ? unread_in_ring() : 0);
}

Readiness Socket::readiness(std::uint32_t wanted, Vigil& vigil, bool edges) {
  Readiness found{.arrivals = state_.tcp_received, .refusals = state_.refusals};
  std::uint32_t from_tcp = kInput | kOtherInput | kOutput;
  if (state_.lease) [[likely]] {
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

void Socket::look_at_rings(std::uint32_t wanted, Vigil& vigil, bool edges, Readiness& found) {
  Lease& lease = *state_.lease;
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

void Socket::look_at_tcp(std::uint32_t wanted, Vigil& vigil, bool edges, Readiness& found) const {
  pollfd entry{.fd = descriptor(), .events = static_cast<short>(wanted), .revents = 0};
  ::poll(&entry, 1, 0);
  const auto ready = static_cast<std::uint32_t>(static_cast<unsigned short>(entry.revents));
  found.events |= ready;
  found.arrivals += edges ? tcp::unread(entry.fd) : 0;
  if (!vigil.arming) {
    return;
  }
  // The caller sleeps despite what is ready only if it has reported that. The kernel would not
  // let it, so it looks for the next edge by the clock.
  vigil.nap_at_most(ready != 0 ? 10ms : kNoLimit);
  if ((ready & kTrouble) == 0) {
    vigil.descriptors.push_back({entry.fd, static_cast<short>(wanted & ~ready), 0});
  }
}

}  // namespace porpoise::sockets
