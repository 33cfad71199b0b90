#include "nodemgr/broker/offers.hpp"

#include "nodemgr/broker/board.hpp"
#include "nodemgr/broker/flow_tenancy.hpp"
#include "nodemgr/broker/stream_tenancy.hpp"

namespace porpoise::sockets {
namespace {

constexpr std::chrono::milliseconds kTickPeriod{25};
// A tick visits every offer, so with more than these it comes less often, and costs no more CPU.
constexpr std::size_t kOffersPerPeriod = 512;
constexpr int kMostPeriods = 8;
constexpr std::size_t kFinalOffsetsKept = 65536;
constexpr std::size_t kMostEvictions = 4096;

std::unique_ptr<Tenancy> make_tenancy(const Offer& offer, Tenancy::Parts parts) {
  if (offer.party.role == Role::stream) {
    return std::make_unique<StreamTenancy>(std::move(parts), offer.socket.get());
  }
  const auto client = offer.owner.client.lock();
  return std::make_unique<FlowTenancy>(
      std::move(parts), FlowTenancy::Subject{.role = offer.party.role,
                                             .route = offer.party.route,
                                             .inode = offer.listing->inode,
                                             .process = client ? client->user().pid : 0,
                                             .lookup = offer.socket.get()});
}

}  // namespace

bool Offer::is_current() const {
  if (party.role == Role::stream) {
    return socket.is_established();
  }
  const auto receiver = find_receiver(socket.get(), party.route);
  return receiver && receiver->inode == listing->inode;
}

std::size_t Offer::inbox_bytes() const {
  return party.role == Role::stream ? kInboxBytes : FlowTenancy::inbox_bytes(party.role, window);
}

std::uint64_t Offer::largest_cost() const {
  return party.role == Role::stream ? StreamTenancy::kLargestCost : inbox_bytes();
}

void Offer::hold(std::shared_ptr<void> eviction) {
  if (evictions.size() < kMostEvictions) {
    evictions.push_back(std::move(eviction));
  }
}

void Addressee::tell(Message message, std::vector<os::SharedFd> fds) const {
  if (const auto program = client.lock()) {
    message.id = id;
    program->tell(message, std::move(fds));
  }
}

Offer& Offers::add(Offer offer) {
  const OfferId id = offer.party.offer;
  if (offer.party.role == Role::stream) {
    by_cookie_[offer.cookie] = id;
  } else {
    flows_by_inode_.emplace(offer.listing->inode, id);
  }
  offer.listing->offer = id;
  ++unpaired_.at(kind_of(offer.party.role));
  if (offers_.empty()) {
    ticker_ = context_.node.loop.after(kTickPeriod, [this] { tick(); });
  }
  return offers_.emplace(id, std::move(offer)).first->second;
}

Offer* Offers::find(OfferId id) {
  const auto found = offers_.find(id);
  return found != offers_.end() ? &found->second : nullptr;
}

Offer* Offers::find_by_cookie(std::uint64_t cookie) {
  const auto found = by_cookie_.find(cookie);
  return found != by_cookie_.end() ? find(found->second) : nullptr;
}

void Offers::for_each(const std::function<void(Offer&)>& visit) {
  for (auto next = offers_.begin(); next != offers_.end();) {
    const OfferId id = next->first;
    visit(next->second);
    next = offers_.upper_bound(id);
  }
}

Result<> Offers::lease(Offer& offer, const local::ConnectionEnd& end, Tenancy::Partner partner) {
  auto connection = TRY(Tenancy::connect(context_, end));
  Tenancy::Handlers handlers{
      .tell_program = [owner = offer.owner](
                          Message message,
                          std::vector<os::SharedFd> fds) { owner.tell(message, std::move(fds)); },
      .on_finished =
          [this, id = offer.party.offer](Reason reason, std::uint64_t consumed) {
            final_offsets_[id] = consumed;
            final_offsets_order_.push_back(id);
            if (final_offsets_order_.size() > kFinalOffsetsKept) {
              final_offsets_.erase(final_offsets_order_.front());
              final_offsets_order_.pop_front();
            }
            remove(id, reason);
          }};
  auto tenancy = make_tenancy(offer, {context_, std::move(connection), std::move(partner),
                                      offer.listing, std::move(handlers), offer.window});
  TRY(tenancy->begin(end.inbox, offer.bell));
  offer.tenancy = std::move(tenancy);
  --unpaired_.at(kind_of(offer.party.role));
  offer.retry.reset();
  offer.probe.reset();
  return {};
}

void Offers::withdraw(Offer& offer, Reason reason, bool at_once) {
  if (offer.tenancy) {
    offer.tenancy->leave(reason, at_once);
  } else {
    remove(offer.party.offer, reason);
  }
}

void Offers::evict_flows(std::uint64_t inode, Reason reason,
                         const std::shared_ptr<void>& eviction) {
  const std::vector flows(flows_by_inode_.lower_bound({inode, {}}),
                          flows_by_inode_.lower_bound({inode + 1, {}}));
  for (const auto& [its_inode, id] : flows) {
    Offer& offer = offers_.at(id);
    if (offer.tenancy && static_cast<FlowTenancy&>(*offer.tenancy).evict(reason)) {
      offer.hold(eviction);
    }
    withdraw(offer, reason);
  }
}

void Offers::remove(OfferId id, Reason reason) {
  auto entry = offers_.extract(id);
  Offer& offer = entry.mapped();
  unpaired_.at(kind_of(offer.party.role)) -= offer.tenancy ? 0U : 1U;
  by_cookie_.erase(offer.cookie);
  flows_by_inode_.erase({offer.listing->inode, id});
  offer.socket.drop();
  offer.listing->offer.reset();
  // What stood in the way of a partner says more than that none came.
  if (reason != Reason::no_peer || offer.listing->reason == Reason::none) {
    offer.listing->reason = reason;
  }
  offer.evictions.clear();
  offer.owner.tell({.kind = Message::Kind::ended, .reason = reason});
  // The tenancy is our caller.
  context_.node.loop.post([last = std::shared_ptr(std::move(offer.tenancy))] {});
  if (offers_.empty()) {
    ticker_.reset();
    if (on_empty) {
      on_empty();
    }
  }
}

Left Offers::on_far_end_leaving(const Leave& news) {
  if (Offer* offer = find(news.callee); offer != nullptr && offer->tenancy) {
    return offer->tenancy->on_far_end_leaving(news);
  }
  const auto ended = final_offsets_.find(news.callee);
  return ended != final_offsets_.end() ? Left{ended->second} : Left{};
}

void Offers::tick() {
  const auto periods =
      std::min(1 + static_cast<int>(offers_.size() / kOffersPerPeriod), kMostPeriods);
  ticker_ = context_.node.loop.after(periods * kTickPeriod, [this] { tick(); });
  const os::Deadline now = os::Clock::now();
  for_each([&](Offer& offer) {
    if (offer.tenancy) {
      offer.tenancy->tick(now);
    } else if (now - offer.made >= kOfferLifetime) {
      withdraw(offer, Reason::no_peer);
    }
  });
}

}  // namespace porpoise::sockets
