// A connection's tenancy while its rings are in use. demotion.cpp has the rest.
#include "nodemgr/broker/stream_tenancy.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

Result<os::Memory> make_control_block(std::size_t size) {
  os::Fd fd(::memfd_create("porpoise-socket", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd || ::fallocate(fd.get(), 0, 0, static_cast<off_t>(size)) != 0 ||
      ::fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return fail_errno(errno, "make a socket's control block");
  }
  return os::Memory{.fd = os::share(std::move(fd)), .size = size};
}

}  // namespace

Result<> StreamTenancy::prepare(const os::Memory& inbox) {
  const bool coherent = connection_->traits().coherent;
  std::byte* const control = TRY(map_own(TRY(make_control_block(control_bytes(coherent)))));
  std::byte* const near = TRY(map_own(inbox));
  end_ = End::over(control, near, TRY(map_far(kInboxBytes)), coherent);
  // By edge, since the bytes that are there are the program's to read.
  socket_events_.reset(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event news{.events = EPOLLIN | EPOLLRDHUP | EPOLLPRI | EPOLLET, .data = {}};
  if (::epoll_ctl(socket_events_.get(), EPOLL_CTL_ADD, socket_, &news) != 0) {
    return fail_errno(errno, "watch a socket");
  }
  socket_watch_ =
      TRY(context_.node.loop.watch(socket_events_.get(), [this] { on_socket_event(); }));
  return {};
}

void StreamTenancy::on_notice(const fabric::Notice& notice) {
  using enum fabric::Notice::Kind;
  if (notice.is_last()) {
    far_broker_is_lost_ = notice.kind == lost;
  }
  if (notice.kind == attached && !is_lent() && !leaving_since_) {
    if (!lend()) {
      leave(Reason::descriptors);
    }
  } else if (end_.is_leaving()) {
    leave(leaving_reason(end_));
  } else {
    leave(!link_is_intact() ? Reason::link_down : Reason::manager_lost);
  }
}

void StreamTenancy::on_socket_event() {
  epoll_event news{};
  if (::epoll_wait(socket_events_.get(), &news, 1, 0) != 1) {
    return;
  }
  if (leaving_since_) {
    advance();
  } else if (was_bypassed()) {
    // Among bytes that went through the ring, there is no telling where these belong.
    end_.near->head.sent != 0 ? abort() : leave(Reason::system_call);
  } else if (news.events != EPOLLIN) {
    leave(end_.is_leaving() ? leaving_reason(end_) : Reason::tcp_event);
  }
}

bool StreamTenancy::was_bypassed() const {
  const auto start = end_.near->requests.start.load();
  return start && tcp::arrived(socket_) > *start && !end_.is_leaving();
}

void StreamTenancy::count() {
  count_bytes(catch_up(counted_sent_, end_.control->sent),
              catch_up(counted_received_, end_.near->consumed & ~kFrozen));
}

std::optional<Reason> StreamTenancy::reason_to_leave(os::Deadline now) {
  if (end_.is_leaving()) {
    return leaving_reason(end_);
  }
  const auto lapse = outlived(counted_sent_ + counted_received_, now);
  if (lapse && lapse != Reason::idle) {
    return lapse;
  }
  const std::uint64_t credit = end_.near->credit.consumed;
  const bool is_full = counted_sent_ > credit && counted_sent_ - credit > window_ - window_ / 4;
  // A demotion would refill TCP's backlog, so one hiccup in each draining would keep us off the
  // ring.
  const bool is_behind_tcp = is_full && credit == 0 && tcp::queued(socket_) != 0;
  const auto patience = is_behind_tcp ? 500ms : 50ms;
  // TCP would have taken far more, and the reader may be waiting for the writer to finish.
  if (credit_.after(is_full ? end_.far_progress() : UINT64_MAX, now) >= patience && is_full) {
    return Reason::stalled;
  }
  // The program may be waiting for them in a way that we do not see.
  const bool has_unread = unconsumed(end_) != 0;
  const std::uint64_t taken =
      has_unread && counted_received_ == 0 ? tcp::taken(socket_) : counted_received_;
  if (reading_.after(has_unread ? taken : UINT64_MAX, now) >= 1s && has_unread) {
    return Reason::unread;
  }
  return lapse;
}

void StreamTenancy::tick(os::Deadline now) {
  count();
  if (leaving_since_) {
    advance();
  } else if (const auto reason = reason_to_leave(now)) {
    leave(*reason);
  }
}

}  // namespace porpoise::sockets
