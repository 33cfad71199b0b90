#include "provider/engine/engine.hpp"

#include "provider/engine/settings.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::provider {
namespace {

constexpr std::size_t kHotLinks = 8;
constexpr std::size_t kColdLinksPerPass = 4;

WaitSet::Key key_of(const void* object, Ready what = Ready::readable) noexcept {
  return reinterpret_cast<std::uintptr_t>(object) + static_cast<std::uintptr_t>(what);
}

}  // namespace

Engine::Engine(const Parts& parts)
    : commons_{Ledger(parts.bindings, parts.alarm), Budget(settings().unexpected_bytes),
               parts.regions, parts.capabilities & (FI_REMOTE_READ | FI_REMOTE_WRITE)},
      connector_(parts.connector),
      addresses_(parts.addresses),
      doorbells_(parts.doorbells),
      alarm_(parts.alarm),
      directs_receives_((parts.capabilities & FI_DIRECTED_RECV) != 0) {}

Result<> Engine::join_doorbells() {
  return doorbells_.add(key_of(&connector_), connector_.descriptor());
}

void Engine::leave_doorbells() {
  std::ignore = doorbells_.remove(key_of(&connector_));
  for (const Active& active : active_) {
    unwatch(*active.link);
  }
}

// ---- Peers.

Link* Engine::link_to(fi_addr_t index) {
  if (index < by_index_.size() && by_index_[index] != nullptr) [[likely]] {
    return by_index_[index];
  }
  return look_up(index);
}

[[gnu::noinline]] Link* Engine::look_up(fi_addr_t index) {
  const Address* const address = addresses_.at(index);
  if (address == nullptr) {
    warn(fmt::format("the address vector has no entry {}", index));
    return nullptr;
  }
  by_index_.resize(std::max<std::size_t>(by_index_.size(), index + 1));
  connector_.dial(*address);
  return by_index_[index] = &peer_at(*address).link;
}

Engine::Peer& Engine::peer_at(const Address& address) {
  return peers_.try_emplace(address, commons_, address).first->second;
}

void Engine::forget(fi_addr_t index) noexcept {
  if (index < by_index_.size()) {
    by_index_[index] = nullptr;
  }
}

bool Engine::find_source(fi_addr_t from, Link*& link) {
  const bool is_directed = directs_receives_ && from != FI_ADDR_UNSPEC;
  link = is_directed ? link_to(from) : nullptr;
  return link != nullptr || !is_directed;
}

// ---- Posting.

[[gnu::flatten]] int Engine::transmit(const Order& order, Buffers buffers, fi_addr_t to) {
  Link* const link = link_to(to);
  if (link == nullptr) [[unlikely]] {
    return -FI_EINVAL;
  }
  if (!link->try_send(order, buffers)) {
    return transmit_later(*link, order, buffers);
  }
  commons_.ledger.report_success(order);
  return 0;
}

[[gnu::noinline]] int Engine::transmit_later(Link& link, const Order& order, Buffers buffers) {
  const bool injects = (order.flags & FI_INJECT) != 0;
  if (link.fault() && injects && order.context == nullptr) {
    // Open MPI leaves a synchronous send's receive behind on its stack if the call fails, so it
    // must first have had the chance to read that receive's failure.
    return std::exchange(link.has_unread_failure, false) ? -FI_EAGAIN : -link.fault()->number;
  }
  if (link.fault()) {
    commons_.ledger.report_failure(order, *link.fault());
    return 0;
  }
  alarm_.raise();  // A sleeper may now have to watch for room.
  Operation* const operation = commons_.ledger.open(order, buffers);
  if (operation == nullptr) {
    return -FI_EAGAIN;
  }
  if (!injects) {
    link.enqueue(*operation);
  } else if (!link.try_start(*operation)) {
    // Rather than a copy, which would be stuck here until the program's next call.
    commons_.ledger.withdraw(*operation);
    return -FI_EAGAIN;
  }
  return 0;
}

[[gnu::flatten]] int Engine::receive(const Order& order, Buffers buffers, fi_addr_t from) {
  Link* link = nullptr;
  if (!find_source(from, link)) [[unlikely]] {
    return -FI_EINVAL;
  }
  Operation* const receive = commons_.ledger.open(order, buffers);
  if (receive == nullptr) [[unlikely]] {
    return -FI_EAGAIN;
  }
  Source* const source = link != nullptr ? &link->source() : nullptr;
  if (Arrival* const arrival = commons_.matcher.find_arrival(order, source)) {
    Matcher::take(*arrival);
    redeem(*arrival, *receive);
  } else if (link != nullptr && link->fault()) [[unlikely]] {
    commons_.ledger.fail(*receive, *link->fault());
    link->has_unread_failure = true;
  } else {
    commons_.matcher.post(*receive, source);
  }
  return 0;
}

[[gnu::noinline]] void Engine::redeem(Arrival& arrival, Operation& receive) {
  arrival.link->redeem(arrival, receive);
  alarm_.raise();  // A sleeper may now have credit to give, or room to watch for.
}

int Engine::probe(const Order& order, Buffers buffers, fi_addr_t from) {
  if ((order.flags & FI_CLAIM) != 0 &&
      claimed_.contains(order.context) == ((order.flags & FI_PEEK) != 0)) {
    warn("FI_CLAIM needs the context of one successful peek that has not been received yet");
    return -FI_EINVAL;
  }
  if ((order.flags & FI_PEEK) != 0) {
    return peek(order, from);
  }
  Operation* const receive = commons_.ledger.open(order, buffers);
  if (receive == nullptr) {
    return -FI_EAGAIN;
  }
  redeem(*claimed_.extract(order.context).mapped(), *receive);
  return 0;
}

int Engine::peek(const Order& order, fi_addr_t from) {
  Link* link = nullptr;
  if (!find_source(from, link)) {
    return -FI_EINVAL;
  }
  sweep(Depth::thorough);
  Arrival* const arrival =
      commons_.matcher.find_arrival(order, link != nullptr ? &link->source() : nullptr);
  if (arrival == nullptr) {
    const bool is_gone = link != nullptr && link->fault();
    commons_.ledger.report_failure(order, is_gone ? *link->fault() : Fault{FI_ENOMSG});
    return 0;
  }
  if ((order.flags & FI_DISCARD) != 0) {
    Operation* const discard = commons_.ledger.open(order, {});
    if (discard == nullptr) {
      return -FI_EAGAIN;
    }
    Matcher::take(*arrival);
    redeem(*arrival, *discard);
    return 0;
  }
  if ((order.flags & FI_CLAIM) != 0) {
    claimed_.emplace(order.context, arrival);
    Matcher::take(*arrival);
  }
  commons_.ledger.report_found(order, arrival->envelope, arrival->source->address);
  return 0;
}

void Engine::cancel(const void* context) {
  Operation* found = commons_.matcher.cancel(context, nullptr);
  for (auto peer = peers_.begin(); found == nullptr && peer != peers_.end(); ++peer) {
    found = commons_.matcher.cancel(context, &peer->second.source);
  }
  if (found != nullptr) {
    commons_.ledger.fail(*found, {FI_ECANCELED});
  }
}

// ---- Progress.

bool Engine::progress() {
  bool worked = connector_.has_news() && adopt_news();
  for (std::size_t position = 0; position < std::min(active_.size(), kHotLinks); ++position) {
    worked |= pump(position, Depth::quick);
  }
  if (active_.size() > kHotLinks) {
    worked |= pump_some_cold_links();
  }
  if (has_broken_link_) [[unlikely]] {
    retire_broken_links();
  }
  return worked;
}

[[gnu::noinline]] bool Engine::sweep(Depth depth) {
  bool worked = connector_.has_news() && adopt_news();
  for (std::size_t position = 0; position < active_.size(); ++position) {
    worked |= pump(position, depth);
  }
  retire_broken_links();
  return worked;
}

[[gnu::flatten]] bool Engine::pump(std::size_t position, Depth depth) {
  Link& link = *active_[position].link;
  const bool worked = link.pump(depth);
  has_broken_link_ |= link.breakage().has_value();
  if (worked) {
    alarm_.raise();  // What is left to do may be another thread's to finish.
  }
  return worked;
}

[[gnu::noinline]] bool Engine::pump_some_cold_links() {
  const std::size_t cold = active_.size() - kHotLinks;
  bool worked = false;
  for (std::size_t left = std::min(cold, kColdLinksPerPass); left != 0 && !has_broken_link_;
       --left) {
    const std::size_t position = kHotLinks + next_cold_++ % cold;
    if (pump(position, Depth::quick)) {
      worked = true;
      std::swap(active_[position], active_[next_demoted_++ % kHotLinks]);
    }
  }
  return worked;
}

[[gnu::noinline]] bool Engine::adopt_news() {
  for (Connector::News& news : connector_.take_news()) {
    Peer& peer = peer_at(news.peer);
    if (news.is_own_far_end && own_far_end_) {
      continue;
    }
    Link& link = news.is_own_far_end ? own_far_end_.emplace(commons_, peer.source) : peer.link;
    const Result<> watched =
        news.channel ? doorbells_.add(key_of(&link), *news.channel) : Failure(news.channel.error());
    if (watched) {
      link.open(std::move(*news.channel));
      active_.push_back({&link});
    } else {
      give_up(link, watched.error());
    }
  }
  alarm_.raise();
  return true;
}

[[gnu::noinline]] void Engine::retire_broken_links() {
  has_broken_link_ = false;
  std::erase_if(active_, [this](const Active& active) {
    Link& link = *active.link;
    if (link.breakage()) {
      unwatch(link);
      give_up(link, *link.breakage());
    }
    return link.breakage().has_value();
  });
}

void Engine::give_up(Link& link, const Error& error) {
  const Fault fault{
      error_number(error.code()),
      fmt::format("cannot reach {}: {}", to_text(link.source().address), error.message())};
  if (error.code() != Errc::closed) {
    warn(fault.reason);
  }
  if (std::optional<Channel> channel = link.give_up(fault)) {
    connector_.dispose(std::move(*channel));
  }
}

void Engine::unwatch(const Link& link) {
  std::ignore = doorbells_.remove(key_of(&link));
  std::ignore = doorbells_.remove(key_of(&link, Ready::writable));
}

bool Engine::watch_for_room() {
  for (Active& active : active_) {
    const Link& link = *active.link;
    if (link.waits_for_room() == active.watches_room) {
      continue;
    }
    const WaitSet::Key key = key_of(&link, Ready::writable);
    if (!(link.waits_for_room() ? doorbells_.add(key, link.channel(), Ready::writable)
                                : doorbells_.remove(key))) {
      return false;
    }
    active.watches_room = link.waits_for_room();
  }
  return true;
}

}  // namespace porpoise::provider
