// A socket's way from TCP to the rings. demotion.cpp has the way back.
//
//   quiet --offer--> offered --lease--> (each direction opens and starts) --ended--> quiet
//                       \--release--> released --ended--> quiet
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/obstacles.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/settings.hpp"
#include "supersockets/preload/stream_socket.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
using namespace std::chrono_literals;

void StreamSocket::note_use() {
  if (state_.share.needs_claim()) {
    claim();
  }
  if (stream_.is_evicting) {
    wait_until([this] { return !stream_.is_evicting; }, kNoLimit, 20ms);
  }
}

void StreamSocket::tend_slowly() {
  note_use();
  if (stream_.lease) {
    tend_lease();
  } else if (!is_engaged() && stream_.pace.is_due()) {
    offer();
  }
}

void StreamSocket::claim() {
  state_.share.claim();
  if (!is_engaged() && state_.share.is_leased()) {
    evict();
  }
}

void StreamSocket::evict() {
  stream_.is_evicting = true;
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
  stream_.is_evicting = false;
}

void StreamSocket::offer() {
  if (stream_.side == Side::unconnected || state_.yielders != 0 || !stream_.pace.take_turn() ||
      is_borrowed() || is_vacated()) {
    return;
  }
  const int fd = descriptor();
  const tcp::Phase phase = tcp::phase(fd);
  if (phase == tcp::Phase::connecting) {
    stream_.pace.stay_due();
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
  stream_.cookie = tcp::cookie(fd);
  state_.share.note_offered();
  refresh_blocking();
  engage(Stage::offered);
  const auto route = Route::of(fd);
  const os::Fd probe = route ? make_probe(*route) : os::Fd();
  const std::array fds{fd, bells->descriptor(*bell), probe.get()};
  if (!broker->send({.kind = Message::Kind::offer, .bell = *bell, .id = id()}, fds)) {
    on_ended(Reason::manager_lost);
    return;
  }
  stream_.listed = Reason::none;
  if (settings().eager) {
    attended_ = true;
    state_.registrations.alert(*this, *bell);
  }
}

Reason StreamSocket::obstacle() const {
  const Reason common = common_obstacle();
  return common == Reason::none && has_option_that_needs_tcp(descriptor()) ? Reason::option
                                                                           : common;
}

void StreamSocket::list(Reason reason) {
  const int fd = descriptor();
  if (stream_.listed != reason &&
      broker->send({.kind = Message::Kind::list, .reason = reason, .id = id()}, {&fd, 1})) {
    stream_.listed = reason;
  }
  stream_.pace.note_obstacle(reason);
  plain_ = state_.pinned != Reason::none;
}

void StreamSocket::engage(Stage stage) {
  stream_.stage = stage;
  engagements->add(id(), *this);
}

bool StreamSocket::expect_bulk() {
  if (!is_engaged()) {
    stream_.pace.note_call(OfferPace::kThreshold);
    tend();
  }
  return stream_.stage == Stage::offered && Clock::now() - stream_.pace.offered() < 100ms;
}

void StreamSocket::await_eager_start() {
  if (stream_.pace.take_eager_wait()) {
    wait_until([this] { return !is_engaged() || (stream_.lease && stream_.lease->is_started()); },
               settings().eager_wait, 1ms);
  }
}

void StreamSocket::on_mail(const Mail& mail) {
  if (mail.message.kind == Message::Kind::lease) {
    on_lease(mail);
  } else if (mail.message.kind == Message::Kind::ended) {
    on_ended(mail.message.reason);
  }
}

void StreamSocket::on_lease(const Mail& mail) {
  if (stream_.stage != Stage::offered || stream_.lease) {
    return;
  }
  if (state_.pinned != Reason::none || !state_.share.begin_lease()) {
    release(state_.pinned != Reason::none ? state_.pinned : Reason::shared);
    return;
  }
  stream_.lease = Lease::map(mail);
  if (!stream_.lease) {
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

void StreamSocket::tend_lease() {
  Lease* const lease = stream_.lease.get();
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

void StreamSocket::open_incoming() {
  if (stream_.lease->is_opened() || is_awaited_in_kernel()) {
    return;
  }
  const std::uint64_t taken = tcp::taken(descriptor());
  if (std::exchange(stream_.tcp_received, taken) == taken || state_.share) {
    stream_.lease->open_incoming();
  } else {
    release(state_.pinned = Reason::system_call);
  }
}

/// Behind a long queue on TCP, a replay would have to wait for the reader, and so would shutdown().
bool StreamSocket::could_replay_at_once() const {
  const std::size_t window = stream_.lease->writer.window();
  const auto buffer = tcp::option<unsigned>(descriptor(), SOL_SOCKET, SO_SNDBUF).value_or(0);
  // The broker has found that the buffer can be made twice the window.
  return (tcp::queued(descriptor()) + window) * 9 / 8 <= std::max<std::size_t>(buffer, 2 * window);
}

void StreamSocket::start_outgoing() {
  if (!stream_.lease->may_start() || errands(Errand::write) != 0 ||
      stream_.stage != Stage::offered || state_.registrations.any_awaits_wait() ||
      !could_replay_at_once()) {
    return;
  }
  const std::uint64_t mark = tcp::written(descriptor());
  const std::uint64_t sent = mark - (stream_.side == Side::dialled ? 1 : 0);
  if (std::exchange(stream_.tcp_sent, sent) == sent || state_.share) {
    stream_.lease->start_outgoing(descriptor(), sent, mark);
  } else {
    release(state_.pinned = Reason::system_call);
  }
}

}  // namespace porpoise::sockets
