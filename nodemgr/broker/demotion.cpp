// How a connection's tenancy ends. stream/handover.hpp has the steps.
#include <sys/mman.h>

#include "nodemgr/broker/stream_tenancy.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

/// After this long without the far end's offset, we try the other ways of getting it.
constexpr auto kUsualAnswerTime = 20ms;
constexpr auto kLongestAnswerTime = 100ms;

}  // namespace

void StreamTenancy::leave(Reason reason, bool at_once) {
  if (is_finished_) {
    return;
  }
  if (!leaving_since_) {
    leaving_since_ = os::Clock::now();
    announce_leaving(end_, reason);
  }
  // Without a far broker, bytes that we leave unread may never be replayed.
  must_freeze_ = must_freeze_ || at_once || (!far_broker_is_lost_ && reason != Reason::tcp_event);
  advance();
}

void StreamTenancy::on_program_gone() {
  program_ = Other::dead;
  announce_leaving(end_, Reason::program_ended);
  settle_sent(end_);
  leave(Reason::program_ended, true);
}

Left StreamTenancy::on_far_end_leaving(const Leave& news) {
  if (news.consumed) {
    end_.control->far_consumed.settle(*news.consumed);
  }
  leave(to_reason(number(news.reason)), true);
  return {consumed_};
}

void StreamTenancy::advance() {
  if (is_finished_) {
    return;
  }
  const bool link_is_alive = announce_leaving(end_, Reason::unknown);
  const auto elapsed = os::Clock::now() - *leaving_since_;
  if (!is_lent()) {
    settle_sent(end_);
  }
  if (must_freeze_ || is_frozen(end_) || unconsumed(end_) == 0 ||
      end_.near->requests.leaving != 0) {
    consumed_ = freeze(end_);
  }
  if (far_broker_is_lost_ || elapsed >= kLongestAnswerTime) {
    act_for_far_end(end_);
  }
  const Replay replayed = replayed_at_ ? Replay::done : replay(end_, socket_, program_);
  tell_far_end(replayed == Replay::awaits_reader && elapsed >= kUsualAnswerTime);
  if (replayed == Replay::impossible ||
      (replayed == Replay::awaits_reader && is_hopeless(link_is_alive))) {
    return abort();
  }
  if (replayed == Replay::done && !replayed_at_) {
    replayed_at_ = os::Clock::now();
  }
  if (replayed_at_ && consumed_ && has_settled()) {
    finish();
  } else if (is_lent() && elapsed >= kUsualAnswerTime && !std::exchange(has_told_program_, true)) {
    handlers_.tell_program({.kind = Message::Kind::leaving}, {});
  }
}

void StreamTenancy::tell_far_end(bool is_slow) {
  const bool is_news = std::exchange(told_frozen_, consumed_.has_value()) != consumed_.has_value();
  if (far_broker_is_lost_) {
    return;
  }
  if (is_news && link_is_intact()) {
    connection_->send({fabric::Notice::Kind::withdrawn});
  } else if ((is_news || is_slow) && !std::exchange(is_asking_, true)) {
    const Leave news{partner_.offer, leaving_reason(end_), consumed_};
    context_.exchange.ask(
        partner_.far.node, news, [alive = std::weak_ptr(alive_)](const Result<Left>& left) {
          StreamTenancy* const self = alive.expired() ? nullptr : *alive.lock();
          if (self != nullptr && !self->is_finished_) {
            self->is_asking_ = false;
            if (left && left->consumed) {
              self->on_far_end_leaving({.reason = Reason::unknown, .consumed = left->consumed});
            }
          }
        });
  }
}

/// A far end that can be reached and merely sleeps is waited for, as TCP would.
bool StreamTenancy::is_hopeless(bool link_is_alive) const {
  constexpr std::chrono::seconds kPartitionPatience = 2min;
  const bool is_cut_off = !link_is_alive || tcp::phase(socket_) != tcp::Phase::established;
  return is_cut_off && os::Clock::now() - *leaving_since_ >
                           (far_broker_is_lost_ ? kDeadLinkPatience : kPartitionPatience);
}

/// What was readable in the ring should be so on TCP before the program goes on, also so that
/// closing with it unread is a reset.
bool StreamTenancy::has_settled() const {
  const std::uint64_t awaited = unconsumed(end_);
  const auto start = end_.near->requests.start.load();
  if (awaited == 0 || !start || os::Clock::now() - *replayed_at_ >= kLongestAnswerTime ||
      tcp::phase(socket_) == tcp::Phase::closed) {
    return true;
  }
  // More than this may not fit the receive buffer.
  constexpr std::uint64_t kSureToFit = 16384;
  const std::uint64_t arrived = tcp::arrived(socket_);
  return arrived >= *start + std::min(awaited, kSureToFit) ||
         (arrived > *start && os::Clock::now() - *replayed_at_ >= kUsualAnswerTime);
}

void StreamTenancy::abort() {
  ++context_.ledger->resets;
  abort_stream(end_, socket_);
  consumed_ = freeze(end_);
  finish();
}

void StreamTenancy::finish() {
  is_finished_ = true;
  if (is_lent()) {
    context_.ledger->replayed_bytes += replayed_bytes(end_);
  }
  socket_watch_.reset();
  socket_events_.reset();
  end_with(leaving_reason(end_), consumed_.value_or(0));
  end_.control->ended = 1;
  connection_->hang_up();
  // An idle program keeps its mappings, but need not keep their memory. After a reset the far end
  // may still be reading it.
  if (!end_.coherent || (end_.far->consumed & kFrozen) != 0) {
    ::madvise(end_.kept(), kRingBytes, MADV_REMOVE);
  }
}

}  // namespace porpoise::sockets
