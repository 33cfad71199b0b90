#include "supersockets/stream/handover.hpp"

#include <cerrno>

#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

std::optional<std::uint64_t> far_consumed(const End& end) {
  if (end.control->final_sent.load() == 0U) {
    return 0;
  }
  const auto by_fabric = end.near->requests.final_consumed.load();
  return by_fabric ? by_fabric : end.control->far_consumed.load();
}

Replay finish(const End& end, int socket) {
  end.control->replayed.store(1);  // pairs with Lease::outgoing and Lease::start_outgoing
  if (end.control->tcp_mark.load()) {
    tcp::reset_on_close(socket, false);
  }
  return Replay::done;
}

/// The kernel's count says how far an earlier try got, even one by a broker that has died since.
Replay send_rest(const End& end, int socket, std::uint64_t from, std::uint64_t to) {
  const auto mark = end.control->tcp_mark.load();
  if (!mark || from > to || to - from > kRingBytes) {
    return Replay::impossible;
  }
  std::uint64_t done = tcp::written(socket) - *mark;
  // Bytes that got past the library have no place in the stream.
  if (done > ((end.control->replay.fetch_or(kReplayBegun) & kReplayBegun) != 0 ? to - from : 0)) {
    return Replay::impossible;
  }
  while (from + done != to) {
    const long sent = tcp::push(socket, Stretch::of(end.kept(), from + done, to - from - done));
    if (sent < 0) {
      return sent == -EAGAIN || sent == -ENOBUFS || sent == -ENOMEM ? Replay::awaits_room
                                                                    : Replay::impossible;
    }
    done += static_cast<std::uint64_t>(sent);
  }
  return finish(end, socket);
}

/// Both read the kernel's count before they send, so they must take turns.
Replay send_rest_in_turn(const End& end, int socket, std::uint64_t from, std::uint64_t to,
                         Other other) {
  if ((end.control->replay.fetch_or(kReplayLocked) & kReplayLocked) != 0 && other == Other::alive) {
    return Replay::awaits_room;
  }
  const Replay outcome =
      end.control->replayed.load() != 0 ? finish(end, socket) : send_rest(end, socket, from, to);
  end.control->replay.fetch_and(~kReplayLocked);
  return outcome;
}

}  // namespace

bool announce_leaving(const End& end, Reason reason) noexcept {
  std::uint64_t earlier = 0;
  end.control->leaving.compare_exchange_strong(earlier, static_cast<std::uint64_t>(reason));
  end.far->requests.leaving.store(end.control->leaving.load(), std::memory_order_release);
  return end.barrier();  // pairs with the fence() in Writer::commit, at both ends
}

Reason leaving_reason(const End& end) noexcept {
  const std::uint64_t own = end.control->leaving.load();
  return to_reason(own != 0 ? own : end.near->requests.leaving.load());
}

void settle_sent(const End& end) noexcept {
  // pairs with the release in Writer::commit
  end.control->final_sent.settle(end.control->sent.load(std::memory_order_acquire));
}

std::uint64_t freeze(const End& end) noexcept {
  const std::uint64_t consumed = end.near->consumed.fetch_or(kFrozen) & ~kFrozen;
  end.far->requests.final_consumed.store(consumed);
  end.fence();  // Sends it off; pairs with the acquire in far_consumed().
  return consumed;
}

std::uint64_t unconsumed(const End& end) noexcept {
  const std::uint64_t consumed = end.near->consumed.load() & ~kFrozen;
  return std::max(end.near->head.sent.load(), consumed) - consumed;
}

void act_for_far_end(const End& end) noexcept {
  if (end.coherent) {
    end.control->far_consumed.settle(end.far->consumed.fetch_or(kFrozen) & ~kFrozen);
    return;
  }
  // Atomics do not cross, but a reader that has all there will ever be is as good as frozen.
  const auto sent = end.control->final_sent.load();
  if (sent && *sent == (end.far->consumed.load() & ~kFrozen)) {
    end.control->far_consumed.settle(*sent);
  }
}

Replay replay(const End& end, int socket, Other other) noexcept {
  if (end.control->replayed.load() != 0) {
    return finish(end, socket);
  }
  const bool is_dead = tcp::phase(socket) == tcp::Phase::closed;
  const auto consumed = far_consumed(end);
  if (!consumed && !is_dead) {
    return Replay::awaits_reader;
  }
  // With the reader frozen, a write that is under way either counts whole or is made again.
  settle_sent(end);
  const std::uint64_t sent = end.control->final_sent.load().value_or(0);
  return is_dead || sent == 0 ? finish(end, socket)
                              : send_rest_in_turn(end, socket, *consumed, sent, other);
}

std::uint64_t replayed_bytes(const End& end) noexcept {
  const std::uint64_t sent = end.control->final_sent.load().value_or(0);
  return std::min(sent - std::min(far_consumed(end).value_or(sent), sent), kRingBytes);
}

void abort_stream(const End& end, int socket) noexcept {
  tcp::reset(socket);
  announce_leaving(end, Reason::garbled);
  settle_sent(end);
  freeze(end);
  finish(end, socket);
}

}  // namespace porpoise::sockets
