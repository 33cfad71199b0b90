#include "nodemgr/heart.hpp"

#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::nodemgr {
namespace {

// In our own beats, not in time: while this host stands still, it blames nobody.
constexpr unsigned kMissesForSilence = 5;

// A beat is a count, the sender's node id, and its adapter's number.
constexpr unsigned kCountShift = 24;
constexpr unsigned kNodeShift = 8;

std::uint64_t beat_of(std::uint64_t count, NodeId node, std::size_t adapter) {
  return count << kCountShift | std::uint64_t{static_cast<std::uint16_t>(node)} << kNodeShift |
         adapter;
}

NodeId sender_of(std::uint64_t beat) { return static_cast<NodeId>(beat >> kNodeShift); }

}  // namespace

void Heart::Watched::hear(const Adapter::Echo& echo, bool is_due) {
  if (!echo.has_link) {
    *this = {.seen = {Pulse::no_link}};
    return;
  }
  if (std::exchange(word, echo.beat).value_or(echo.beat) != echo.beat &&
      sender_of(echo.beat) == echo.node) {
    misses = 0;
    seen = {Pulse::beating, static_cast<AdapterNo>(echo.beat)};
  } else if (seen.pulse == Pulse::no_link) {
    seen = {Pulse::awaited};
  } else if (is_due && ++misses >= kMissesForSilence) {
    seen = {Pulse::silent};
  }
}

Result<std::unique_ptr<Heart>> Heart::start(os::EventLoop& loop, const Adapters& adapters,
                                            const Settings& settings,
                                            std::function<void()> on_change) {
  auto heart = std::make_unique<Heart>(adapters, settings.node, TRY(os::Doorbell::create()));
  heart->watch_ = TRY(loop.watch(heart->changed_.descriptor(),
                                 [raw = heart.get(), on_change = std::move(on_change)] {
                                   raw->changed_.clear();
                                   on_change();
                                 }));
  heart->follow(settings);
  heart->thread_ = std::thread([raw = heart.get()] { raw->run(); });
  return heart;
}

Heart::~Heart() {
  watch_.reset();
  if (thread_.joinable()) {
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    lock.unlock();
    woken_.notify_all();
    thread_.join();
  }
}

void Heart::follow(const Settings& settings) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(period_, settings.heartbeat) > settings.heartbeat) {
    due_ = os::Clock::now();
    lenient_until_ = due_ + std::chrono::seconds(1);
    woken_.notify_all();
  }
  rounds_.resize(adapters_.size());
  for (std::size_t index = 0; index < std::min(rounds_.size(), settings.cabling.size()); ++index) {
    rounds_[index].wanted = settings.cabling[index].neighbours;
  }
}

std::map<NodeId, Neighbour> Heart::neighbours(AdapterNo adapter) {
  const std::lock_guard lock(mutex_);
  listen(adapter, false);
  std::map<NodeId, Neighbour> all;
  for (const auto& [node, watched] : rounds_.at(number(adapter)).watched) {
    all[node] = watched.seen;
  }
  return all;
}

void Heart::run() {
  std::unique_lock lock(mutex_);
  for (std::uint64_t count = os::random_number(); !is_stopping_; ++count) {
    for (std::size_t index = 0; index < adapters_.size(); ++index) {
      adapters_[index]->beat(beat_of(count, node_, index));
      listen(static_cast<AdapterNo>(index), os::Clock::now() >= lenient_until_);
    }
    // Late beats are not made up for, since the neighbours may have stood still with us.
    due_ = std::max(due_ + period_, os::Clock::now() + period_ / 2);
    while (!is_stopping_ && os::Clock::now() < due_) {
      woken_.wait_until(lock, os::Deadline(due_));
    }
  }
}

void Heart::listen(AdapterNo adapter, bool is_due) {
  Round& round = rounds_.at(number(adapter));
  std::map<NodeId, Adapter::Echo> echoes;
  for (const NodeId node : round.wanted) {
    echoes[node] = {.node = node};
  }
  for (const Adapter::Echo& echo : adapters_[number(adapter)]->listen(round.wanted)) {
    if (echo.has_link) {
      echoes[echo.node] = echo;
    }
  }
  bool has_changed = std::erase_if(round.watched, [&](const auto& each) {
                       return !echoes.contains(each.first);
                     }) != 0;
  for (const auto& [node, echo] : echoes) {
    Watched& watched = round.watched[node];
    const Neighbour before = watched.seen;
    watched.hear(echo, is_due);
    has_changed = has_changed || watched.seen != before;
  }
  if (has_changed) {
    changed_.ring();
  }
}

}  // namespace porpoise::nodemgr
