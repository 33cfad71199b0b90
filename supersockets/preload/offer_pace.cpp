#include "supersockets/preload/offer_pace.hpp"

#include "supersockets/preload/mail.hpp"
#include "supersockets/preload/settings.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kTrafficThatPays = 256 * OfferPace::kCallCost;
constexpr unsigned kVainOffersPerDoubling = 4;
constexpr unsigned kMostVainOffers = 7 * kVainOffersPerDoubling;

/// A process whose peers are plain, or whose connections end soon, offers later and later.
constinit std::atomic<unsigned> vain_offers = 0;

std::int64_t threshold() { return OfferPace::kThreshold << (vain_offers / kVainOffersPerDoubling); }

}  // namespace

void OfferPace::start() noexcept {
  expects_lease_ = settings().eager;
  until_due_ = expects_lease_ ? 0 : threshold();
}

bool OfferPace::take_turn() noexcept {
  until_due_ = threshold();
  offered_ = Clock::now();
  waits_eagerly_ = expects_lease_;
  return offered_ >= not_before_ && refused_in_epoch_ != engagements->rules_epoch;
}

void OfferPace::note_obstacle(Reason reason) noexcept {
  // A parent that has just forked a worker for the socket is about to close it.
  const bool may_pass_soon = reason == Reason::shared && ++shared_turns_ < 8;
  not_before_ = may_pass_soon ? offered_ : offered_ + 1s;
}

void OfferPace::note_end(Reason reason, bool had_lease) noexcept {
  const Time now = Clock::now();
  if (had_lease && -until_due_ >= kTrafficThatPays) {
    vain_offers = vain_offers / 2;
    stalls_ = 0;
  } else if (reason == Reason::closed && !settings().eager) {
    vain_offers = std::min(vain_offers + 1, kMostVainOffers);
  }
  expects_lease_ = settings().eager && reason != Reason::no_peer;
  waits_eagerly_ = false;
  until_due_ = settings().eager && had_lease ? 0 : threshold();
  switch (reason) {
    case Reason::stalled:
    case Reason::unread:
      stalls_ = static_cast<std::uint8_t>(now - offered_ > 10s ? 0 : std::min(stalls_ + 1, 8));
      not_before_ = now + (reason == Reason::stalled ? 5ms : 500ms) * (1 << stalls_);
      break;
    case Reason::switched_off:
    case Reason::denied:
      // After a lease it may be the far end's refusal, whose withdrawal we would not hear of.
      refused_in_epoch_ = had_lease ? 0 : engagements->rules_epoch.load();
      break;
    case Reason::budget:
    case Reason::descriptors:
    case Reason::garbled:
      not_before_ = now + 1s;
      break;
    default:
      break;
  }
}

}  // namespace porpoise::sockets
