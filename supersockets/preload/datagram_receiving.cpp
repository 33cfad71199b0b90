// Reading from an attended UDP socket, whose rings and whose queue in the kernel take turns.
#include <sys/ioctl.h>

#include "supersockets/preload/datagram_socket.hpp"
#include "supersockets/preload/signals.hpp"

namespace porpoise::sockets {
namespace {

/// While the rings keep a reader busy, the kernel gets a turn in this many calls.
constexpr unsigned kCallsPerKernelTurn = 32;

bool wants_a_read(std::uint32_t events) { return (events & (kInput | kTrouble)) != 0; }

}  // namespace

std::uint32_t DatagramSocket::ask_kernel() {
  pollfd entry{.fd = descriptor(), .events = kInput | kOutput | POLLWRBAND, .revents = 0};
  ::poll(&entry, 1, 0);
  return own_.kernel_events = static_cast<unsigned short>(entry.revents);
}

std::uint32_t DatagramSocket::kernel_events(Vigil& vigil) {
  const bool was_calm = !wants_a_read(own_.kernel_events) && (own_.kernel_events & POLLOUT) != 0;
  if (was_calm && !vigil.arming && !own_.pace.is_due(vigil)) [[likely]] {
    vigil.has_skipped_kernel = true;
    return own_.kernel_events;
  }
  const bool has_news = wants_a_read(ask_kernel());
  own_.pace.note_asked(vigil, has_news);
  has_news ? void() : own_.pace.note_ring_news();
  return own_.kernel_events;
}

bool DatagramSocket::must_wait_for_kernel(const Inlet& inlet) {
  if (!inlet.is_behind_kernel()) [[likely]] {
    return false;
  }
  const bool has_some = wants_a_read(ask_kernel());
  has_some ? void() : inlet.note_kernel_empty();
  return has_some;
}

/// What was peeked at comes first. So does the rest of a ring that has ended, since its writer's
/// later datagrams are in the kernel; the kernel was asked first, so no such ring is missed.
std::optional<DatagramSocket::Source> DatagramSocket::choose_owed(bool kernel_has_some) {
  if (own_.peeked == id() && kernel_has_some) {
    return Source{};
  }
  for (const bool by_peek : {true, false}) {
    for (const auto& inlet : own_.inlets) {
      const bool is_owed = by_peek ? own_.peeked == inlet->id
                                   : inlet->ring.is_leaving() && !inlet->is_behind_kernel();
      if (const auto next = is_owed ? inlet->reader.next() : std::nullopt) {
        return Source{inlet.get(), *next};
      }
    }
  }
  return std::nullopt;
}

std::optional<DatagramSocket::Source> DatagramSocket::choose(Vigil& vigil) {
  const bool kernel_has_some = wants_a_read(kernel_events(vigil));
  if (kernel_has_some || own_.peeked) [[unlikely]] {
    if (const auto owed = choose_owed(kernel_has_some)) {
      return owed;
    }
  }
  const std::size_t count = own_.inlets.size();
  for (std::size_t visited = 0; visited <= count; ++visited) {
    own_.turn = own_.turn < count ? own_.turn + 1 : 0;
    if (own_.turn == count) {
      if (kernel_has_some) {
        return Source{};
      }
    } else if (Inlet& inlet = *own_.inlets[own_.turn]; const auto next = inlet.reader.next()) {
      if (must_wait_for_kernel(inlet)) [[unlikely]] {
        inlet.note_kernel_turn();
        return Source{};
      }
      return Source{&inlet, *next};
    }
  }
  return std::nullopt;
}

long DatagramSocket::take_from_kernel(msghdr& header, int flags) {
  udp::SourceName source;
  const long result =
      from_libc(udp::receive_named(::recvmsg, descriptor(), header, flags | MSG_DONTWAIT, source));
  own_.peeked = result >= 0 && (flags & MSG_PEEK) != 0 ? std::optional(id()) : std::nullopt;
  if (result >= 0 && (flags & MSG_PEEK) == 0) {
    ++own_.taken_from_kernel;
    if (const auto peer = udp::endpoint_in(&source.name, source.size)) {
      note_traffic(Role::receiver, *peer);
    }
  }
  return result;
}

std::optional<long> DatagramSocket::take_from_ring(const Source& source, msghdr& header, int flags,
                                                   std::size_t room) {
  Inlet& inlet = *source.inlet;
  const Bytes payload = source.next.datagram.payload;
  const std::size_t copied = std::min(payload.size(), room);
  if (copied != 0) {
    Buffers({header.msg_iov, header.msg_iovlen}).copy_from({payload.first(copied), {}});
  }
  const bool peeks = (flags & MSG_PEEK) != 0;
  if (peeks ? !inlet.reader.is_still(source.next) : !inlet.reader.take(source.next)) [[unlikely]] {
    return std::nullopt;
  }
  own_.peeked = peeks ? std::optional(inlet.id) : std::nullopt;
  self.peer_cpu = source.next.datagram.writer_cpu;
  inlet.source.put_in(header);
  header.msg_controllen = 0;
  header.msg_flags = (flags & MSG_CMSG_CLOEXEC) | (copied < payload.size() ? MSG_TRUNC : 0);
  return static_cast<long>((flags & MSG_TRUNC) != 0 ? payload.size() : copied);
}

std::optional<long> DatagramSocket::take(msghdr& header, int flags, std::size_t room,
                                         Vigil& vigil) {
  // Another process may be quicker, and a peer may pretend to be.
  for (int races = 0; races < 1024; ++races) {
    const std::optional<Source> source = choose(vigil);
    if (!source) {
      break;
    }
    if (source->inlet == nullptr) [[unlikely]] {
      if (const long result = take_from_kernel(header, flags); result != -EAGAIN) {
        return result;
      }
      // An error queue that nobody reads would keep us from sleeping.
      if ((ask_kernel() & POLLERR) != 0 && state_.pinned == Reason::none) {
        pin(Reason::option);
        return kStartAgain;
      }
      continue;
    }
    if (const auto result = take_from_ring(*source, header, flags, room)) [[likely]] {
      return result;
    }
  }
  return std::nullopt;
}

long DatagramSocket::receive(msghdr& header, int flags, bool is_follow_up) {
  const Extent extent = extent_of({header.msg_iov, header.msg_iovlen});
  if (!extent.is_valid || extent.has_null) [[unlikely]] {
    extent.is_valid ? demote(Reason::option) : void();
    return kAskKernel;
  }
  if (is_follow_up && (own_.kernel_events & POLLERR) != 0) [[unlikely]] {
    return -EAGAIN;
  }
  Vigil first{.kernel = ++own_.calls % kCallsPerKernelTurn == 0 ? Vigil::Kernel::has_news
                                                                : Vigil::Kernel::by_pace};
  if (const auto result = take(header, flags, extent.size, first)) {
    return *result;
  }
  if ((flags & MSG_DONTWAIT) == 0 && !blocking().nonblocking) {
    return await_datagram(header, flags, extent.size);
  }
  if (!first.has_skipped_kernel || (is_follow_up && (ask_kernel() & POLLIN) == 0)) {
    return -EAGAIN;
  }
  Vigil last{.kernel = Vigil::Kernel::has_news};
  return take(header, flags, extent.size, last).value_or(-EAGAIN);
}

long DatagramSocket::await_datagram(msghdr& header, int flags, std::size_t room) {
  WaitTerms terms{.deadline = deadline_of(blocking().receive_limit), .held = &lock};
  for (const auto& inlet : own_.inlets) {
    terms.spin = std::max(terms.spin, inlet->spin);
  }
  std::optional<long> result;
  const auto look = [&](Vigil& vigil) {
    tend();
    if (state_.pinned != Reason::none && !is_attended()) [[unlikely]] {
      result = kAskKernel;  // After a shutdown, only a call that may block there returns.
      return true;
    }
    if (vigil.arming && readiness(POLLIN, vigil, false).events == 0) {
      return false;
    }
    result = take(header, flags, room, vigil);
    vigil.nap_at_most(std::chrono::microseconds(100));
    return result.has_value();
  };
  if (await(terms, look, [] { return true; }) == Waited::interrupted) {
    return terms.deadline == Time::max() && postponed_signals_restart() ? kStartAgain : -EINTR;
  }
  return result.value_or(-EAGAIN);
}

Readiness DatagramSocket::readiness(std::uint32_t wanted, Vigil& vigil, bool edges) {
  const std::uint32_t in_kernel = kernel_events(vigil) & (wanted | kTrouble);
  Readiness found{.events = in_kernel,
                  .arrivals = std::uint64_t{own_.taken_from_kernel} << 32,
                  .refusals = state_.refusals};
  if (edges && (in_kernel & kInput) != 0) {
    found.arrivals += std::uint64_t{udp::queued_memory(descriptor())} << 16;
  }
  for (const auto& inlet : own_.inlets) {
    if ((wanted & kInput) == 0) {
      break;
    }
    vigil.spin = std::max(vigil.spin, inlet->spin);
    if (vigil.arming && !inlet->is_sealed() && (edges || !inlet->reader.next())) {
      inlet->reader.arm(edges ? inlet->reader.arrived() : inlet->ring.cursor().taken());
    }
    found.arrivals += edges ? inlet->reader.arrived() : 0;
    found.events |= inlet->reader.next() ? wanted & kInput : 0;
  }
  watch_in_kernel(wanted, in_kernel, vigil);
  vigil.bells |= bells->descriptor(state_.bell) >= 0 ? 1U << state_.bell : 0;
  return found;
}

std::optional<std::size_t> DatagramSocket::unread() {
  Vigil vigil{.kernel = Vigil::Kernel::has_news};
  std::optional<Source> source = is_attended() ? choose(vigil) : std::nullopt;
  if (source && source->inlet == nullptr && (own_.kernel_events & POLLIN) == 0) {
    source = choose(vigil);  // The kernel has only an error.
  }
  if (!source) {
    return std::nullopt;
  }
  own_.peeked = source->inlet != nullptr ? source->inlet->id : id();
  return source->inlet != nullptr ? std::optional(source->next.datagram.payload.size())
                                  : std::nullopt;
}

}  // namespace porpoise::sockets
