#include "supersockets/preload/lease.hpp"

#include "supersockets/preload/settings.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

bool is_window(std::size_t size) { return size >= kSmallestWindow && size <= kRingBytes; }

}  // namespace

std::shared_ptr<Lease> Lease::map(const Mail& mail) {
  const Message& terms = mail.message;
  const auto& [control, near, far, pull_fd, unused] = mail.fds;
  if (!pull_fd || !is_window(terms.window) || !is_window(terms.far_window)) {
    return nullptr;
  }
  Mappings mappings{LentMemory(control.get(), control_bytes(terms.coherent != 0)),
                    LentMemory(near.get(), kInboxBytes), LentMemory(far.get(), kInboxBytes)};
  auto pull = bells->pull_for(terms, pull_fd.get());
  if (!pull || !std::ranges::all_of(mappings, &LentMemory::data)) {
    return nullptr;
  }
  return std::make_shared<Lease>(terms, std::move(mappings), std::move(pull));
}

Lease::Lease(const Message& terms, Mappings mappings, std::shared_ptr<Pull> pull)
    : end(End::over(mappings[0].data(), mappings[1].data(), mappings[2].data(),
                    terms.coherent != 0)),
      spin(settings().spin.value_or(std::chrono::nanoseconds(terms.spin_nanoseconds))),
      reader(end, terms.far_window),
      writer(end, terms.window),
      mappings_(std::move(mappings)),
      pull_(std::move(pull)) {}

void Lease::open_incoming() {
  opened_ = true;
  end.far->requests.open.store(1, std::memory_order_release);
  end.fence();  // Sends it off; pairs with the acquire in may_start().
}

void Lease::start_outgoing(int socket, std::uint64_t sent, std::uint64_t mark) {
  started_ = true;
  end.control->tcp_mark.store(mark);
  tcp::reset_on_close(socket, true);
  end.far->requests.start.store(sent);
  end.fence();  // Ahead of the first byte; pairs with the acquire in incoming().
  if (end.control->replayed != 0) {
    tcp::reset_on_close(socket, false);  // The broker has been quicker.
  }
}

void Lease::leave(Reason reason, bool at_once) {
  if (!leaving_since_) {
    leaving_since_ = Clock::now();
  }
  link_is_alive_ = announce_leaving(end, reason);
  settle_sent(end);
  // A far end that has lost its broker and sleeps would not replay what we leave unread.
  if (at_once || is_frozen(end) || unconsumed(end) == 0 || end.near->requests.leaving != 0) {
    freeze(end);
  }
}

bool Lease::leave_without_broker(int socket) {
  leave(Reason::manager_lost, false);
  act_for_far_end(end);
  const Replay replayed = replay(end, socket);
  const bool is_hopeless = !link_is_alive_ && Clock::now() > *leaving_since_ + kDeadLinkPatience;
  if (replayed == Replay::impossible || is_hopeless) {
    abort_stream(end, socket);
    return true;
  }
  // Over a dead link, the far end has not heard where we froze.
  return replayed == Replay::done && is_frozen(end) && link_is_alive_;
}

void Lease::overtake_broker(int socket) const {
  act_for_far_end(end);
  std::ignore = replay(end, socket, Other::alive);  // What does not work now is left to the broker.
}

void Lease::forget_in_child() noexcept { std::ranges::for_each(mappings_, &LentMemory::forget); }

}  // namespace porpoise::sockets
