#include "networkmgr/watch/history.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr std::size_t kMostFailuresKept = 1000;
// More than a call between nodes takes to time out, be repeated and be reported.
constexpr std::chrono::seconds kSteadyTime{10};

bool is_flapping(const std::deque<os::Deadline>& failures, os::Deadline now,
                 const Patience& patience) {
  return failures.size() >= patience.flap_limit &&
         now - failures[failures.size() - patience.flap_limit] < patience.flap_window;
}

void note_failure(std::deque<os::Deadline>& failures, os::Deadline now) {
  failures.push_back(now);
  if (failures.size() > kMostFailuresKept) {
    failures.pop_front();
  }
}

}  // namespace

Patience Patience::from(const Config& config) {
  using std::chrono::milliseconds;
  return {.doubt = 2 * config.heartbeat,
          .settling = std::max(milliseconds(1000), 20 * config.heartbeat),
          .ethernet = std::max(milliseconds(3000), 20 * config.heartbeat),
          .training = std::max(milliseconds(3000), 20 * config.heartbeat),
          .flap_limit = config.flap_limit,
          .flap_window = config.flap_window};
}

void History::on_joined(os::Deadline now) {
  contact_ = Contact::attending;
  changed_ = back_ = heard_ = now;
  is_lost_ = false;
  polled_.reset();
  report_.Clear();
}

void History::on_left(os::Deadline now, const Patience& patience) {
  // A call that times out has been silent for longer.
  const bool was_alive = now - heard_ < patience.ethernet;
  contact_ = was_alive ? Contact::closed : Contact::silent;
  changed_ = was_alive ? now : changed_;
  if (!is_lost_) {
    note_failure(failures_, now);
  }
}

void History::on_judged_lost(os::Deadline now) {
  if (contact_ == Contact::attending && !std::exchange(is_lost_, true)) {
    note_failure(failures_, now);
  }
}

void History::on_heard(os::Deadline now, const Patience& patience) {
  if (std::exchange(is_lost_, false) || now - heard_ >= patience.ethernet) {
    changed_ = back_ = now;
  }
  heard_ = now;
  polled_.reset();
}

bool History::on_polled(os::Deadline now) { return !std::exchange(polled_, polled_.value_or(now)); }

void History::forgive(os::Deadline now) {
  if (contact_ == Contact::attending && !is_lost_) {
    heard_ = now;
    polled_.reset();
  }
}

std::vector<NodeId> History::on_report(proto::NodeStatus report, os::Deadline now) {
  std::vector<NodeId> suspects;
  for (int index = 0; index < report.adapters_size(); ++index) {
    const proto::AdapterStatus& adapter = report.adapters(index);
    const proto::AdapterStatus& before =
        index < report_.adapters_size() ? report_.adapters(index) : adapter;
    AdapterHistory& history = adapters_.at(static_cast<std::size_t>(index));
    history.enabled = adapter.enabled() && !before.enabled() ? now : history.enabled;
    const std::uint64_t flaps = adapter.flaps() - std::min(before.flaps(), adapter.flaps());
    for (std::uint64_t flap = 0; flap < std::min(flaps, kMostFailuresKept); ++flap) {
      note_failure(history.failures, now);
    }
    std::map<NodeId, os::Deadline> bad_since;
    for (const proto::Neighbour& seen : adapter.neighbours()) {
      if (seen.pulse() == proto::Neighbour::SILENT || seen.pulse() == proto::Neighbour::NO_LINK) {
        const auto [entry, is_new] =
            history.bad_since.emplace(static_cast<NodeId>(seen.node()), now);
        bad_since.insert(*entry);
        if (is_new) {
          suspects.push_back(entry->first);
        }
      }
    }
    history.bad_since = std::move(bad_since);
  }
  report_ = std::move(report);
  return suspects;
}

bool History::is_late(os::Deadline now, const Patience& patience) const {
  return polled_ && now - *polled_ >= patience.doubt;
}

bool History::doubts(std::size_t fabric, NodeId neighbour, os::Deadline now,
                     const Patience& patience) const {
  const auto since = adapters_.at(fabric).bad_since.find(neighbour);
  return since != adapters_.at(fabric).bad_since.end() && now - since->second < patience.doubt;
}

Sighting History::sighting(os::Deadline now, const Patience& patience) const {
  Sighting sighting{.contact = contact_,
                    .is_changing = is_changing(now, patience),
                    .report = report_,
                    .is_flapping = is_flapping(failures_, now, patience)};
  if (contact_ == Contact::attending && now - heard_ >= patience.ethernet) {
    sighting.contact = Contact::silent;
  } else if (contact_ == Contact::attending && is_late(now, patience)) {
    sighting.contact = Contact::late;
  }
  sighting.is_steady = sighting.contact == Contact::attending && now - back_ >= kSteadyTime;
  for (std::size_t index = 0; index < adapters_.size(); ++index) {
    const local::AdapterMask bit = local::mask_of(static_cast<AdapterNo>(index));
    const AdapterHistory& adapter = adapters_.at(index);
    sighting.just_enabled |= now - adapter.enabled < patience.training ? bit : 0;
    sighting.flapping_adapters |= is_flapping(adapter.failures, now, patience) ? bit : 0;
  }
  return sighting;
}

}  // namespace porpoise::networkmgr
