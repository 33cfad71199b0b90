// A socket's way from the rings back to TCP. promotion.cpp has the stages.
#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/process.hpp"
#include "supersockets/preload/stream_socket.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
using namespace std::chrono_literals;

bool StreamSocket::wait_until_quiet(Duration patience) {
  ++state_.yielders;
  const bool is_quiet = wait_until([this] { return !is_engaged(); }, patience, 20ms);
  --state_.yielders;
  if (!is_quiet && !stream_.lease) {
    broker->silent = true;
  }
  return is_quiet;
}

void StreamSocket::release(Reason reason) {
  if (stream_.lease) {
    stream_.lease->leave(reason, true);
  }
  const bool is_news =
      stream_.stage == Stage::offered || (is_engaged() && reason == Reason::closed);
  if (is_news) {
    stream_.stage = Stage::released;
    stream_.listed = reason;
    broker->send({.kind = Message::Kind::release, .reason = reason, .id = id()}, {}, kPatience);
  }
}

void StreamSocket::demote(Reason reason) {
  note_use();
  if (is_engaged()) {
    release(reason);
    const bool is_in_use =
        stream_.lease && (stream_.lease->is_opened() || stream_.lease->is_started());
    wait_until_quiet(is_in_use ? kNoLimit : broker->silent ? 0ms : kPatience);
  }
}

void StreamSocket::pin_for_borrower(Reason reason, int fd) {
  if (is_engaged() && tcp::cookie(fd) != stream_.cookie) {
    return;  // The borrower has put something else at that number.
  }
  mark_pinned(reason);
  if (!stream_.lease && state_.share.is_leased()) {
    evict_for_borrower({.kind = Message::Kind::evict}, fd, kNoLimit);
  }
  release(reason);
  // The mail stays for the parent, which has the descriptors to tidy up with.
  const timespec nap = to_timespec(200us);
  for (const auto lease = stream_.lease; lease && lease->end.control->ended == 0;) {
    pollfd hang_up{.fd = broker->descriptor(), .events = 0, .revents = 0};
    if ((::ppoll(&hang_up, 1, &nap, nullptr) > 0 || lease->is_orphan) &&
        lease->leave_without_broker(fd)) {
      return;
    }
  }
}

void StreamSocket::await_handover() {
  tend_lease();
  if (const auto since = stream_.lease ? stream_.lease->leaving_since() : std::nullopt) {
    wait_until_quiet(kPatience - (Clock::now() - *since));
  }
}

void StreamSocket::await_unread_bytes() {
  if (stream_.lease && is_frozen(stream_.lease->end) && unconsumed(stream_.lease->end) != 0) {
    await_handover();
  }
}

void StreamSocket::on_ended(Reason reason) {
  if (!is_engaged()) {
    return;
  }
  const auto lease = std::exchange(stream_.lease, nullptr);
  if (lease) {
    stream_.tcp_sent += replayed_bytes(lease->end);
    state_.share.end_lease();
    engagements->orphans -= lease->is_orphan ? 1 : 0;
  }
  state_.registrations.hand_back();
  stream_.stage = Stage::quiet;
  attended_ = false;
  engagements->remove(id());
  stream_.pace.note_end(reason, lease != nullptr);
  if (!is_watched()) {
    state_.share.unclaim();
  }
}

void StreamSocket::on_broker_lost() {
  stream_.listed.reset();
  if (!stream_.lease) {
    on_ended(Reason::manager_lost);
    return;
  }
  if (!std::exchange(stream_.lease->is_orphan, true)) {
    ++engagements->orphans;
  }
  stream_.stage = Stage::released;
  tend_lease();
}

}  // namespace porpoise::sockets
