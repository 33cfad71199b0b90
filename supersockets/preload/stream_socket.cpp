#include "supersockets/preload/stream_socket.hpp"

namespace porpoise::sockets {

constinit Forever<Pool<StreamSocket>> stream_sockets;

void StreamSocket::note_connected(Side side) {
  if (stream_.side == Side::unconnected) {
    stream_.side = side;
    stream_.pace.start();
    tend();
  }
}

void StreamSocket::note_in_kernel(Errand errand, std::size_t moved) noexcept {
  if (moved != 0) {
    (errand == Errand::read ? stream_.tcp_received : stream_.tcp_sent) += moved;
    stream_.pace.note_call(moved);
  }
  if (stream_.lease && errand == Errand::read) {
    stream_.lease->note_taken_from_tcp(stream_.tcp_received);
  }
}

/// With the broker's duplicate gone first, the program's close has all its usual effects.
void StreamSocket::leave_before_close() {
  release(Reason::closed);
  wait_until_quiet(broker->silent ? Duration::zero() : kPatience);
  if (stream_.lease && stream_.lease->is_orphan) {
    wait_until_quiet(kDeadLinkPatience);
  } else if (stream_.lease) {
    stream_.lease->overtake_broker(descriptor());
  }
}

void StreamSocket::forget_leases_in_child() {
  if (stream_.lease) {
    std::exchange(stream_.lease, nullptr)->forget_in_child();
  }
  stream_.stage = Stage::quiet;
  stream_.listed.reset();
  stream_.is_evicting = false;
  if (stream_.side != Side::unconnected) {
    stream_.pace.start();
  }
}

void StreamSocket::recycle() {
  if (stream_.listed && stream_.listed != Reason::closed) {
    broker->send({.kind = Message::Kind::release, .reason = Reason::closed, .id = id()});
  }
  if (stream_.lease && stream_.lease->is_orphan) {
    --engagements->orphans;
  }
  if (is_engaged()) {
    engagements->remove(id());
  }
  stream_ = {};
  stream_sockets->give_back(*this);
}

}  // namespace porpoise::sockets
