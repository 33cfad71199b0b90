#include "nodemgr/broker/flow_tenancy.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

/// For a child of the program that may yet hand the socket on.
constexpr auto kTimeForHeirs = 2s;
/// For the reader to send returned datagrams from the address of a writer that is gone.
constexpr auto kTimeToStandIn = 250ms;

/// Only who may trace the process gets it. The inode makes sure that neither number was reused.
os::Fd borrow_socket(pid_t process, int descriptor, std::uint64_t inode) {
  const os::Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
  os::Fd socket(static_cast<int>(::syscall(SYS_pidfd_getfd, handle.get(), descriptor, 0)));
  return inode_of_socket(socket.get()) == inode ? std::move(socket) : os::Fd();
}

}  // namespace

Result<> FlowTenancy::prepare(const os::Memory& inbox) {
  const std::uint32_t window = reads() ? window_ : partner_.terms.window;
  std::byte* const near = TRY(map_own(inbox));
  std::byte* const far = TRY(map_far(inbox_bytes(opposite(subject_.role), window)));
  ring_ =
      flow::Ring::over(near, far, flow::Shape::of(window), connection_->traits().coherent, reads());
  return {};
}

void FlowTenancy::on_notice(const fabric::Notice& notice) {
  if (notice.is_last()) {
    far_end_gone_at_ = os::Clock::now();
  }
  if (notice.kind != fabric::Notice::Kind::attached || is_lent() || reason_) {
    leave(link_is_intact() ? Reason::manager_lost : Reason::link_down, false);
  } else if (!lend()) {
    leave(Reason::descriptors, false);
  }
}

std::optional<Reason> FlowTenancy::reason_to_leave(os::Deadline now) {
  if (ring_.is_leaving()) {
    return ring_.leaving();
  }
  if (!reads()) {
    return outlived(counted_.datagrams + counted_.dropped, now);
  }
  const bool follows_kernel = ring_.reader->follows_kernel != 0;
  const auto receiver = find_receiver(subject_.lookup, subject_.route);
  if (!receiver || receiver->inode != subject_.inode) {
    return Reason::rerouted;
  }
  if (follows_kernel && !receiver->has_unread) {
    ring_.reader->follows_kernel = 0;  // Or what comes after the ring might be read before it.
  }
  // The program may be waiting for them in a way that we do not see.
  const std::uint64_t taken = ring_.cursor().taken();
  const bool has_unread = ring_.find(taken).has_value();
  if (reading_.after(has_unread ? taken : UINT64_MAX, now) >= 1s && has_unread) {
    return Reason::unread;
  }
  return outlived(taken, now);
}

void FlowTenancy::tick(os::Deadline now) {
  count();
  if (reason_) {
    advance();
  } else if (const auto reason = reason_to_leave(now)) {
    leave(*reason, false);
  }
}

void FlowTenancy::count() {
  if (reads()) {
    return count_bytes(0, catch_up(counted_.bytes, ring_.reader->bytes_taken));
  }
  const flow::WriterPage& page = *ring_.writer;
  const Ledger& ledger = context_.ledger;
  count_bytes(catch_up(counted_.bytes, page.bytes_sent), 0);
  ledger->datagrams += catch_up(counted_.datagrams, page.sent);
  ledger->dropped_datagrams += catch_up(counted_.dropped, page.dropped);
  ledger->resent_datagrams += catch_up(counted_.resent, page.resent);
  ledger->replayed_bytes += catch_up(counted_.bytes_resent, page.bytes_resent);
}

void FlowTenancy::leave(Reason reason, bool at_once) {
  if (is_finished_) {
    return;
  }
  if (!reason_) {
    ring_.stop(reason);
    reason_ = ring_.is_leaving() ? ring_.leaving() : reason;
  }
  if (at_once && (reason == Reason::closed || reason == Reason::program_ended) && !abandoned_at_) {
    abandoned_at_ = os::Clock::now();
  }
  advance();
}

void FlowTenancy::on_program_gone() { leave(Reason::program_ended, true); }

Left FlowTenancy::on_far_end_leaving(const Leave& news) {
  leave(to_reason(number(news.reason)), false);
  return {};
}

bool FlowTenancy::evict(Reason reason) {
  const bool is_known_to_it = reason == Reason::shared && reads() && ring_.reader->has_heir != 0;
  ring_.stop(reason);
  const bool returns = reads() && !is_known_to_it && !far_end_gone_at_;
  return returns && ring_.give_back().is_returned();
}

void FlowTenancy::advance() {
  if (!reads()) {
    tell_far_end({});
    see_to_resending();
    if (abandoned_at_ || far_end_gone_at_ || !is_lent() || !link_is_intact() ||
        context_.is_stopping) {
      finish();
    }
    return;
  }
  if (far_end_gone_at_ || !link_is_intact()) {
    far_end_gone_at_ = far_end_gone_at_.value_or(os::Clock::now());
    ring_.reader->writer_is_gone = 1;
  }
  const flow::Cursor cursor = ring_.seal();
  reader_is_done(cursor) ? finish() : tell_far_end(cursor);
}

void FlowTenancy::tell_far_end(flow::Cursor cursor) {
  const bool is_news = std::exchange(told_returned_, cursor.is_returned()) != cursor.is_returned();
  if (is_news && !far_end_gone_at_ && link_is_intact()) {
    connection_->send({fabric::Notice::Kind::withdrawn});
  }
}

bool FlowTenancy::reader_is_done(flow::Cursor cursor) const {
  const os::Deadline now = os::Clock::now();
  if (cursor.is_returned()) {
    return ring_.reader->resent != 0 || context_.is_stopping ||
           (far_end_gone_at_ && now - *far_end_gone_at_ >= kTimeToStandIn);
  }
  return cursor.is_drained() || !is_lent() || context_.is_stopping ||
         (abandoned_at_ && now - *abandoned_at_ >= kTimeForHeirs);
}

/// The program does it in its next call, but that may be long in coming.
void FlowTenancy::see_to_resending() {
  if (!is_lent() || !link_is_intact() || ring_.writer->resender != flow::Resender::nobody_yet ||
      !ring_.cursor().is_returned() || std::exchange(has_told_program_, true)) {
    return;
  }
  // Claimed first, so that the program's close waits until we have let go of the socket.
  if (ring_.claim_resending()) {
    const auto descriptor = static_cast<int>(ring_.writer->descriptor);
    HeldSocket socket(borrow_socket(subject_.process, descriptor, subject_.inode));
    const bool is_borrowed = socket.get() >= 0;
    if (is_borrowed) {
      ring_.finish_resending(socket.get(), subject_.route.remote);
    }
    socket.drop();
    ring_.writer->resender = is_borrowed ? flow::Resender::too_late : flow::Resender::nobody_yet;
  }
  if (ring_.writer->resender == flow::Resender::nobody_yet) {
    handlers_.tell_program({.kind = Message::Kind::leaving}, {});
  }
  connection_->send({fabric::Notice::Kind::withdrawn});
}

void FlowTenancy::finish() {
  is_finished_ = true;
  if (const flow::Cursor cursor = reads() ? ring_.cursor() : flow::Cursor{};
      cursor.is_returned() && ring_.is_sane(cursor) && ring_.reader->resent == 0) {
    context_.ledger->lost_datagrams += cursor.left();
  }
  if (reads()) {
    ring_.reader->writer_is_gone = 1;  // For a child of the program that still has the ring.
  }
  end_with(*reason_, 0);
  connection_->hang_up();
}

}  // namespace porpoise::sockets
