#include "sisci/fabric/eth/protocol/outbound.hpp"

#include <utility>

namespace porpoise::fabric::eth {
namespace {

// A frame that this many have overtaken is lost, not late.
constexpr std::int64_t kReordering = 3;
constexpr Span kLongestProbePause = std::chrono::milliseconds(100);

}  // namespace

std::optional<Outbound::Feedback> Outbound::read_feedback(const Frame& frame) const noexcept {
  Feedback feedback{.ack = widened(frame.header.ack, sent_.first()),
                    .echo = widened(frame.header.echo, serial_),
                    .credit = std::min(frame.header.credit, kLargestWindow)};
  if (frame.header.kind == FrameKind::ack) {
    feedback.held = frame.body;
  } else if ((frame.header.flags & kHasHoles) == 0) {
    feedback.held = ConstBytes();
  }
  const bool is_possible = feedback.ack <= sent_.end() && feedback.echo <= serial_;
  return is_possible ? std::optional(feedback) : std::nullopt;
}

void Outbound::take(const Feedback& feedback, Time now) noexcept {
  unanswered_ = 0;
  if (feedback.credit) {
    limit_ = feedback.ack + *feedback.credit;
  }
  if (timed_ != 0 && feedback.echo >= timed_) {
    round_trip_.add(now - timed_at_);
    timed_ = 0;
  }
  const std::size_t delivered =
      acknowledge(feedback.ack) + note_held(feedback.ack, feedback.held.value_or(ConstBytes()));
  if (feedback.held && feedback.echo > echo_) {
    echo_ = feedback.echo;
    find_losses(feedback.echo);
  }
  if (delivered != 0) {
    last_event_ = now;
    vain_probes_ = 0;
    if (window_was_full_ && feedback.echo > backed_off_) {
      window_.grow(delivered);
    }
    window_was_full_ = window_was_full_ && !sent_.empty();
  }
}

void Outbound::take_ack(std::uint32_t ack) noexcept {
  acknowledge(std::min(widened(ack, sent_.first()), sent_.end()));
}

std::size_t Outbound::acknowledge(std::int64_t ack) noexcept {
  std::size_t delivered = 0;
  for (; sent_.first() < ack; sent_.pop()) {
    delivered += sent_.front().fate != Fate::held ? 1U : 0U;
    set_fate(sent_.front(), Fate::held);
    operations_.retire(sent_.front().cut.to);
    vain_resends_ = 0;
  }
  is_hurried_ = is_hurried_ && operations_.size() != 0;
  return delivered;
}

std::size_t Outbound::note_held(std::int64_t ack, ConstBytes held) noexcept {
  std::size_t delivered = 0;
  const std::int64_t end = std::min(sent_.end(), ack + 8 * std::ssize(held));
  // The first frame cannot be held, or it would have been acknowledged.
  for (std::int64_t sequence = std::max(sent_.first(), ack + 1); sequence < end; ++sequence) {
    const auto bit = static_cast<std::size_t>(sequence - ack);
    if ((held[bit / 8] >> bit % 8 & std::byte{1}) != std::byte{} &&
        sent_[sequence].fate != Fate::held) {
      set_fate(sent_[sequence], Fate::held);
      ++delivered;
    }
  }
  return delivered;
}

void Outbound::find_losses(std::int64_t echo) noexcept {
  // What went before an answered probe has had a whole round trip more to arrive.
  const std::int64_t horizon = std::max(echo - kReordering, echo >= probed_ ? probed_ : 0);
  has_suspects_ = false;
  for (std::int64_t sequence = sent_.first(); sequence != sent_.end(); ++sequence) {
    Sent& sent = sent_[sequence];
    if (sent.fate != Fate::under_way || sent.serial > echo) {
      continue;
    }
    if (sent.serial > horizon) {
      has_suspects_ = echo >= asked_;  // Otherwise the answer that is still to come will tell.
      continue;
    }
    set_fate(sent, Fate::lost);
    first_lost_ = std::min(first_lost_, sequence);
    if (sent.serial > backed_off_) {
      backed_off_ = serial_;
      window_.back_off();
    }
  }
}

void Outbound::set_fate(Sent& sent, Fate fate) noexcept {
  under_way_ -= sent.fate == Fate::under_way ? 1 : 0;
  lost_ -= sent.fate == Fate::lost ? 1 : 0;
  sent.fate = fate;
  under_way_ += fate == Fate::under_way ? 1 : 0;
  lost_ += fate == Fate::lost ? 1 : 0;
}

bool Outbound::can_send_data() const noexcept {
  if (under_way_ >= window_.frames()) {
    return false;
  }
  return lost_ != 0 ||
         (operations_.has_uncut() && sent_.end() < limit_ && sent_.size() < kLargestWindow);
}

std::int64_t Outbound::next_lost() noexcept {
  first_lost_ = std::max(first_lost_, sent_.first());
  while (sent_[first_lost_].fate != Fate::lost) {
    ++first_lost_;
  }
  return first_lost_;
}

void Outbound::send_data(Header header, Time now, Batch& batch) {
  if (under_way_ == 0) {
    last_event_ = now;
  }
  const bool is_resend = lost_ != 0;
  const std::int64_t sequence = is_resend ? next_lost() : sent_.end();
  Sent& sent =
      is_resend ? sent_[sequence] : sent_.push({operations_.cut(body_size_), 0, Fate::held});
  set_fate(sent, Fate::under_way);
  sent.serial = ++serial_;
  if (is_resend) {
    ++resent_;
    vain_resends_ += sequence == sent_.first() ? 1U : 0U;
  }
  window_was_full_ = window_was_full_ || under_way_ >= window_.frames();

  header.kind = FrameKind::data;
  header.sequence = static_cast<std::uint32_t>(sequence);
  header.serial = static_cast<std::uint32_t>(serial_);
  if (wants_prompt_answer(is_resend)) {
    ask_for_answer(header, now);
  }
  batch.begin();
  operations_.write(sent.cut,
                    is_resend ? Operations::Payload::copied : Operations::Payload::in_place, batch);
  batch.end(header);
}

bool Outbound::wants_prompt_answer(bool is_resend) const noexcept {
  const std::int64_t window = std::min(static_cast<std::int64_t>(window_.frames()),
                                       std::max<std::int64_t>(limit_ - sent_.first(), 1));
  const std::int64_t unasked = std::min(serial_ - asked_, static_cast<std::int64_t>(under_way_));
  return is_resend || unasked > window / 4 || (is_hurried_ && !operations_.has_uncut());
}

void Outbound::ask_for_answer(Header& header, Time now) noexcept {
  header.flags |= kAnswerNow;
  asked_ = serial_;
  if (timed_ == 0) {
    timed_ = serial_;
    timed_at_ = now;
  }
}

void Outbound::stamp_ack(Header& header, Time now) noexcept {
  const bool is_probe = now >= probe_due();
  header.kind = FrameKind::ack;
  header.serial = static_cast<std::uint32_t>(++serial_);
  if (is_probe) {
    probed_ = serial_;
    last_event_ = now;
    has_suspects_ = is_prodded_ = false;
    ++vain_probes_;
    ++unanswered_;
    timed_ = 0;  // What was being timed may be lost.
    ask_for_answer(header, now);
  }
}

Time Outbound::probe_due() const noexcept {
  if (is_prodded_) {
    return last_event_;
  }
  if (operations_.size() == 0) {
    return is_watchful_ ? last_event_ + kLongestProbePause : kNever;
  }
  // The far end may be waiting for a frame of its own to put the ack on.
  const bool may_be_delayed = !sent_.empty() && sent_[sent_.end() - 1].serial > asked_;
  if (has_suspects_ || (is_hurried_ && may_be_delayed && !operations_.has_uncut())) {
    return last_event_;
  }
  const Span pause = round_trip_.patience() * (1 << std::min(vain_probes_, 12U));
  return last_event_ + std::min(pause, kLongestProbePause) +
         (may_be_delayed && !operations_.has_uncut() ? kAckDelay : Span());
}

}  // namespace porpoise::fabric::eth
