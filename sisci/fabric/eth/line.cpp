#include "sisci/fabric/eth/line.hpp"

namespace porpoise::fabric::eth {
namespace {

// Both, so that a program that has stood still itself blames nobody.
constexpr unsigned kProbesForSilence = 4;
constexpr Span kTimeForSilence = std::chrono::milliseconds(200);

}  // namespace

Line::Line(const LineTerms& terms, NodeId peer, os::Region memory,
           std::shared_ptr<const Tables> tables)
    : terms_(terms),
      peer_(peer),
      tables_(std::move(tables)),
      memory_(std::move(memory)),
      stream_({.key = terms.key,
               .frame_size = terms.frame_size,
               .memory = memory_.bytes(),
               .access = terms.access,
               .follows = is_passive()}) {}

void Line::meet(Stream::Addressee addressee, bool both_take_raw, Time now) {
  addressee_ = addressee;
  may_be_raw_ = both_take_raw && terms_.may_be_raw;
  is_silent_ = false;
  review(now);
}

Parsed<void> Line::receive(const Frame& frame, Time now) {
  if (!is_enabled()) {
    return Dropped(Drop::link_down);
  }
  return stream_.receive(frame, now).map([this](Bells rung) {
    has_heard_ = true;
    is_silent_ = false;
    ring_armed(rung);
  });
}

void Line::ring_armed(Bells rung) noexcept {
  for (const Bell bell : {Bell::data, Bell::room}) {
    if (const std::optional<os::Doorbell>& own = bells_[bell];
        (rung & armed_ & bit_of(bell)) != 0 && own) {
      own->ring();
    }
  }
  armed_ &= static_cast<Bells>(~rung);
}

std::array<std::uint64_t, 2> Line::disablings() const noexcept {
  if (peer_ == tables_->node) {
    return {};
  }
  return {tables_->enabled.changes(tables_->node), terms_.is_distant
                                                       ? tables_->standings.disablings(peer_)
                                                       : tables_->enabled.changes(peer_)};
}

bool Line::is_enabled() const noexcept {
  const auto [near, far] = disablings();
  return (near | far) % 2 == 0;
}

LinkState Line::link() const noexcept {
  const auto [near, far] = disablings();
  const std::uint64_t cuts = cuts_.load();
  return {.up = (near | far | cuts) % 2 == 0, .changes = near + far + cuts};
}

bool Line::is_vouched_for(Encapsulation way, Time now) const noexcept {
  return !terms_.is_distant || tables_->standings.vouches(peer_, way, now);
}

bool Line::may_go_raw(Time now) noexcept {
  // Our socket and the far MAC address are those of the path that there was at first.
  const std::uint64_t path = tables_->standings.raw_path(peer_).load();
  raw_path_ = raw_path_ != 0 ? raw_path_ : path;
  return may_be_raw_ && path == raw_path_ && is_vouched_for(Encapsulation::raw, now);
}

bool Line::is_unanswered(Time now) noexcept {
  const unsigned probes = stream_.outbound().unanswered();
  if (probes <= 1) {
    silent_since_ = now;
  }
  return (!addressee_ && !is_passive()) ||
         (probes >= kProbesForSilence && now - silent_since_ >= kTimeForSilence);
}

bool Line::review(Time now) noexcept {
  const bool is_raw = may_go_raw(now);
  const bool is_doubted = !is_raw && !is_vouched_for(Encapsulation::udp, now);
  // With no word from either manager, what has worked so far is the best guess.
  if (!is_doubted) {
    encapsulation_ = is_raw ? Encapsulation::raw : Encapsulation::udp;
  }
  stream_.outbound().set_watchful(is_doubted || stream_.is_choked());
  is_silent_ = (is_unanswered(now) || is_silent_) && is_doubted;
  const bool has_changed = is_cut_off() != (is_silent_ || stream_.is_choked());
  if (has_changed) {
    ++cuts_;
  }
  return has_changed;
}

}  // namespace porpoise::fabric::eth
