// A socket's way from TCP to the rings and back.
//
//   quiet --offer--> offered --lease--> (each direction opens and starts) --ended--> quiet
//                       \--release--> released --ended--> quiet
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/obstacles.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/settings.hpp"
#include "supersockets/preload/socket.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

/// How long a call waits for a broker when nothing can be lost by going on.
constexpr Duration kPatience = 200ms;

/// Searches at most once a second.
bool process_has_foreign_event_loop() {
  static constinit std::atomic<Time> searched{};
  static constinit std::atomic<bool> found = false;
  if (const Time now = Clock::now(); searched.load() == Time{} || now - searched.load() > 1s) {
    found = has_foreign_event_loop();
    searched = now;
  }
  return found;
}

}  // namespace

template <class Done>
bool Socket::wait_until(Done done, Duration patience, Duration longest_nap) {
  const Time start = Clock::now();
  for (tend_lease(); !done(); tend_lease()) {
    const Duration waited = Clock::now() - start;
    if (waited >= patience) {
      return false;
    }
    // Another thread may take the mail, and the far end sends none.
    const Unlocked meanwhile(&lock);
    await_mail(std::clamp<Duration>(waited / 4, 100us, longest_nap));
  }
  return true;
}

bool Socket::wait_until_quiet(Duration patience) {
  ++state_.yielders;
  const bool is_quiet = wait_until([this] { return !is_engaged(); }, patience, 20ms);
  --state_.yielders;
  if (!is_quiet && !state_.lease) {
    broker->silent = true;
  }
  return is_quiet;
}

void Socket::note_use() {
  if (state_.share.needs_claim()) {
    claim();
  }
  if (state_.is_evicting) {
    wait_until([this] { return !state_.is_evicting; }, kNoLimit, 20ms);
  }
}

void Socket::tend_slowly() {
  note_use();
  if (state_.lease) {
    tend_lease();
  } else if (!is_engaged() && state_.pace.is_due()) {
    offer();
  }
}

void Socket::claim() {
  state_.share.claim();
  if (!is_engaged() && state_.share.is_leased()) {
    evict();
  }
}

void Socket::evict() {
  state_.is_evicting = true;
  const int fd = descriptor();
  engage(Stage::released);
  if (broker->join() && broker->send({.kind = Message::Kind::evict, .id = id()}, {&fd, 1}, 5s)) {
    wait_until_quiet(kNoLimit);
  } else {
    on_ended(Reason::manager_lost);
  }
  // With no broker the owner must replay. Until it has, the socket is set to reset on close.
  if (!wait_until([&] { return !tcp::resets_on_close(fd) || !state_.share.is_leased(); }, 5s,
                  20ms)) {
    tcp::reset(fd);
  }
  state_.share.end_lease();
  state_.is_evicting = false;
}

void Socket::offer() {
  if (state_.role == Role::unconnected || state_.yielders != 0 || !state_.pace.take_turn() ||
      is_borrowed() || is_vacated()) {
    return;
  }
  const int fd = descriptor();
  const tcp::Phase phase = tcp::phase(fd);
  if (phase == tcp::Phase::connecting) {
    state_.pace.stay_due();
    return;
  }
  if (phase != tcp::Phase::established) {
    state_.pinned = Reason::not_tcp;
    plain_ = true;
    return;
  }
  if (!broker->join() || broker->silent) {
    return;
  }
  const Reason reason = obstacle();
  const auto bell = reason == Reason::none ? bells->own_bell() : std::nullopt;
  if (!bell) {
    list(reason == Reason::none ? Reason::descriptors : reason);
    return;
  }
  state_.bell = *bell;
  state_.cookie = tcp::cookie(fd);
  state_.share.note_offered();
  refresh_blocking();
  engage(Stage::offered);
  const os::Fd probe = make_probe(fd);
  const std::array fds{fd, bells->descriptor(*bell), probe.get()};
  if (!broker->send({.kind = Message::Kind::offer, .bell = *bell, .id = id()}, fds)) {
    on_ended(Reason::manager_lost);
    return;
  }
  state_.listed = Reason::none;
  if (settings().eager) {
    attended_ = true;
    state_.registrations.alert(*this, *bell);
  }
}

Reason Socket::obstacle() const {
  if (state_.pinned != Reason::none) {
    return state_.pinned;
  }
  if (state_.share.is_contested()) {
    return Reason::shared;
  }
  if (state_.registrations.any_is_exposed()) {
    return Reason::epoll;
  }
  if (has_option_that_needs_tcp(descriptor())) {
    return Reason::option;
  }
  return process_has_foreign_event_loop() ? Reason::system_call : Reason::none;
}

void Socket::list(Reason reason) {
  const int fd = descriptor();
  if (state_.listed != reason &&
      broker->send({.kind = Message::Kind::list, .reason = reason, .id = id()}, {&fd, 1})) {
    state_.listed = reason;
  }
  state_.pace.note_obstacle(reason);
  plain_ = state_.pinned != Reason::none;
}

void Socket::engage(Stage stage) {
  state_.stage = stage;
  engagements->add(id(), *this);
}

bool Socket::expect_bulk() {
  if (!is_engaged()) {
    state_.pace.note_call(OfferPace::kThreshold);
    tend();
  }
  return state_.stage == Stage::offered && Clock::now() - state_.pace.offered() < 100ms;
}

void Socket::await_eager_start() {
  if (state_.pace.take_eager_wait()) {
    wait_until([this] { return !is_engaged() || (state_.lease && state_.lease->is_started()); },
               settings().eager_wait, 1ms);
  }
}

void Socket::on_lease(const Mail& mail) {
  if (state_.stage != Stage::offered || state_.lease) {
    return;
  }
  if (state_.pinned != Reason::none || !state_.share.begin_lease()) {
    release(state_.pinned != Reason::none ? state_.pinned : Reason::shared);
    return;
  }
  state_.lease = Lease::map(mail);
  if (!state_.lease) {
    state_.share.end_lease();
    release(Reason::descriptors);
    return;
  }
  attended_ = true;
  if (state_.registrations.alert(*this, state_.bell)) {
    state_.registrations.take_over(descriptor());
  } else {
    release(Reason::epoll);
  }
  tend_lease();
}

void Socket::tend_lease() {
  Lease* const lease = state_.lease.get();
  if (lease == nullptr) {
    return;
  }
  if (lease->is_orphan) {
    if (lease->leave_without_broker(descriptor())) {
      on_ended(Reason::manager_lost);
    }
  } else if (lease->end.is_leaving()) {
    lease->leave(leaving_reason(lease->end), false);
  } else if (state_.share.is_contested()) {
    release(Reason::shared);
  } else {
    open_incoming();
    start_outgoing();
  }
}

// Our counts differ from the kernel's if some call has got past us, or another process has had
// its turn.

void Socket::open_incoming() {
  if (state_.lease->is_opened() || errands(Errand::read) + errands(Errand::poll) != 0 ||
      state_.registrations.any_is_in_kernel()) {
    return;
  }
  const std::uint64_t taken = tcp::taken(descriptor());
  if (std::exchange(state_.tcp_received, taken) == taken || state_.share) {
    state_.lease->open_incoming();
  } else {
    release(state_.pinned = Reason::system_call);
  }
}

/// Behind a long queue on TCP, a replay would have to wait for the reader, and so would shutdown().
bool Socket::could_replay_at_once() const {
  const std::size_t window = state_.lease->writer.window();
  const auto buffer = tcp::option<unsigned>(descriptor(), SOL_SOCKET, SO_SNDBUF).value_or(0);
  // The broker has found that the buffer can be made twice the window.
  return (tcp::queued(descriptor()) + window) * 9 / 8 <= std::max<std::size_t>(buffer, 2 * window);
}

void Socket::start_outgoing() {
  if (!state_.lease->may_start() || errands(Errand::write) != 0 || state_.stage != Stage::offered ||
      state_.registrations.any_awaits_wait() || !could_replay_at_once()) {
    return;
  }
  const std::uint64_t mark = tcp::written(descriptor());
  const std::uint64_t sent = mark - (state_.role == Role::dialled ? 1 : 0);
  if (std::exchange(state_.tcp_sent, sent) == sent || state_.share) {
    state_.lease->start_outgoing(descriptor(), sent, mark);
  } else {
    release(state_.pinned = Reason::system_call);
  }
}

void Socket::release(Reason reason) {
  if (state_.lease) {
    state_.lease->leave(reason, true);
  }
  const bool is_news = state_.stage == Stage::offered || (is_engaged() && reason == Reason::closed);
  if (is_news) {
    state_.stage = Stage::released;
    state_.listed = reason;
    broker->send({.kind = Message::Kind::release, .reason = reason, .id = id()}, {}, kPatience);
  }
}

void Socket::demote(Reason reason) {
  note_use();
  if (is_engaged()) {
    release(reason);
    const bool is_in_use =
        state_.lease && (state_.lease->is_opened() || state_.lease->is_started());
    wait_until_quiet(is_in_use ? kNoLimit : broker->silent ? 0ms : kPatience);
  }
}

void Socket::pin(Reason reason) {
  if (state_.pinned == Reason::none) {
    state_.pinned = reason;
  }
  state_.share.pin();
  demote(reason);
}

void Socket::pin_for_borrower(Reason reason, int fd) {
  if (is_engaged() && tcp::cookie(fd) != state_.cookie) {
    return;  // The borrower has put something else at that number.
  }
  if (state_.pinned == Reason::none) {
    state_.pinned = reason;
  }
  state_.share.pin();
  if (!state_.lease && state_.share.is_leased()) {
    evict_for_borrower(fd);
  }
  release(reason);
  // The mail stays for the parent, which has the descriptors to tidy up with.
  const timespec nap = to_timespec(200us);
  for (const auto lease = state_.lease; lease && lease->end.control->ended == 0;) {
    pollfd hang_up{.fd = broker->descriptor(), .events = 0, .revents = 0};
    if ((::ppoll(&hang_up, 1, &nap, nullptr) > 0 || lease->is_orphan) &&
        lease->leave_without_broker(fd)) {
      return;
    }
  }
}

void Socket::await_handover() {
  tend_lease();
  if (const auto since = state_.lease ? state_.lease->leaving_since() : std::nullopt) {
    wait_until_quiet(kPatience - (Clock::now() - *since));
  }
}

void Socket::await_unread_bytes() {
  if (state_.lease && is_frozen(state_.lease->end) && unconsumed(state_.lease->end) != 0) {
    await_handover();
  }
}

void Socket::on_ended(Reason reason) {
  if (!is_engaged()) {
    return;
  }
  const auto lease = std::exchange(state_.lease, nullptr);
  if (lease) {
    state_.tcp_sent += replayed_bytes(lease->end);
    state_.share.end_lease();
    engagements->orphans -= lease->is_orphan ? 1 : 0;
  }
  state_.registrations.hand_back();
  state_.stage = Stage::quiet;
  attended_ = false;
  engagements->remove(id());
  state_.pace.note_end(reason, lease != nullptr);
  if (!is_watched()) {
    state_.share.unclaim();
  }
}

void Socket::on_broker_lost() {
  state_.listed.reset();
  if (!state_.lease) {
    on_ended(Reason::manager_lost);
    return;
  }
  if (!std::exchange(state_.lease->is_orphan, true)) {
    ++engagements->orphans;
  }
  state_.stage = Stage::released;
  tend_lease();
}

}  // namespace porpoise::sockets
