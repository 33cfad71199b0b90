#include "sisci/channel/pathfinder.hpp"

namespace porpoise::detail {
namespace {

// How long links must have been quiet before a working path is left for the home.
constexpr std::chrono::milliseconds kQuietTime{250};
constexpr std::chrono::milliseconds kShortestPause{5};
constexpr std::chrono::seconds kLongestPause{10};

}  // namespace

std::vector<AdapterNo> other_adapters(const SessionCore& session, Range range, AdapterNo tried) {
  std::vector<AdapterNo> others;
  for (const AdapterInfo& adapter : session.adapters()) {
    if (adapter.link_up && adapter.number != tried && (adapter.can_map || !range.mapped_only)) {
      others.insert(adapter.number == range.home ? others.begin() : others.end(), adapter.number);
    }
  }
  return others;
}

void Pathfinder::reconsider() {
  pause_ = {};
  if (!dialling_) {
    look_after(duplex_.link_is_up() ? kQuietTime : std::chrono::milliseconds(0));
  }
}

void Pathfinder::settle() {
  range_.home = duplex_.adapter();
  dialling_.reset();
  reconsider();
}

bool Pathfinder::wants_to_move() const {
  return !duplex_.peer_is_gone() && (duplex_.adapter() != range_.home || !duplex_.link_is_up());
}

void Pathfinder::look_after(os::Clock::duration delay) {
  timer_.reset();
  if (wants_to_move()) {
    timer_ = duplex_.session().loop().after(delay, [this] {
      candidates_ = duplex_.link_is_up()
                        ? std::vector{range_.home}
                        : other_adapters(duplex_.session(), range_, duplex_.adapter());
      try_next();
    });
  }
}

void Pathfinder::try_next() {
  dialling_.reset();
  if (candidates_.empty() || !wants_to_move()) {
    // News of a link may come before the far end can use it, so waiting for more is not enough.
    pause_ = std::clamp<os::Clock::duration>(2 * pause_, kShortestPause, kLongestPause);
    return look_after(pause_);
  }
  const AdapterNo adapter = candidates_.front();
  candidates_.erase(candidates_.begin());
  dialling_ = std::make_unique<Dialling>(duplex_.session(), propose_(adapter),
                                         [this](Result<OpenPath> open) {
                                           if (open && duplex_.move_to(std::move(*open))) {
                                             dialling_.reset();
                                             reconsider();
                                           } else {
                                             try_next();
                                           }
                                         });
}

}  // namespace porpoise::detail
