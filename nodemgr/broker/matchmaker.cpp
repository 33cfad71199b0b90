#include "nodemgr/broker/matchmaker.hpp"

#include "sisci/os/random.hpp"

namespace porpoise::sockets {
namespace {

using namespace std::chrono_literals;

Reason reason_for(const Error& error) {
  switch (error.code()) {
    case Errc::link_down:
      return Reason::link_down;
    case Errc::node_unreachable:
      return Reason::manager_lost;
    case Errc::limit_reached:
      return Reason::descriptors;
    case Errc::protocol_error:
      return Reason::garbled;
    default:
      return Reason::budget;
  }
}

Terms terms_of(const Offer& offer, std::string fabric) {
  return {.fabric = std::move(fabric), .window = offer.window, .bell_name = offer.bell.name};
}

/// Any user can make a namespace with any addresses, and there pose as another's peer.
bool may_be_believed(const Party& party, const Party& by) {
  return party.is_vouched_for || party.user == by.user;
}

}  // namespace

template <class Asked, class Handler>
void Matchmaker::ask(OfferId id, NodeId node, Asked question, Handler on_answer) {
  context_.exchange.ask(node, std::move(question),
                        [this, id, on_answer](Result<typename Asked::Answer> answer) mutable {
                          if (Offer* offer = offers_.find(id);
                              offer != nullptr && !offer->tenancy) {
                            on_answer(*offer, std::move(answer));
                          }
                        });
}

void Matchmaker::introduce(const Offer& offer) {
  announce(offer, boards_for(offer.party.route, context_.node.settings));
}

void Matchmaker::announce(const Offer& offer, std::vector<NodeId> boards) {
  const NodeId first = boards.front();
  ask(offer.party.offer, first, Announce{offer.party},
      [this, boards](Offer& ours, Result<Candidates> found) {
        if (found) {
          ours.candidates = std::move(found->parties);
          if (std::exchange(ours.is_eager, false) && ours.candidates.empty()) {
            knock(ours);
          }
          check(ours);
        } else if (boards.size() > 1) {
          announce(ours, {boards.begin() + 1, boards.end()});
        } else {
          offers_.withdraw(ours, Reason::manager_lost);
        }
      });
}

void Matchmaker::knock(const Offer& offer) const {
  for (const NodeId node : nodes_for(offer.party.route, context_.node.settings)) {
    if (!context_.exchange.is_backed_up()) {
      context_.exchange.ask(node, Knock{offer.party}, [](const Result<Verdict>& /*unheeded*/) {});
    }
  }
}

/// A board's node may have restarted, or been away when one of the two ends came.
void Matchmaker::announce_later(Offer& offer) {
  const auto pause = std::max<os::Clock::duration>(250ms, os::Clock::now() - offer.made);
  offer.retry = context_.node.loop.after(pause, [this, id = offer.party.offer] {
    if (const Offer* ours = offers_.find(id)) {
      introduce(*ours);
    }
  });
}

std::optional<AdapterNo> Matchmaker::adapter_to(NodeId node) const {
  const nodemgr::Adapters& adapters = context_.node.adapters;
  for (std::size_t index = 0; index < adapters.size(); ++index) {
    if (adapters[index]->can_map() && adapters[index]->check_link(node)) {
      return static_cast<AdapterNo>(index);
    }
  }
  return std::nullopt;
}

void Matchmaker::check(Offer& offer) {
  const std::vector<NodeId>& nodes = context_.node.settings.nodes;
  std::erase_if(offer.candidates,
                [&](const Party& each) { return !std::ranges::binary_search(nodes, each.node); });
  if (offer.candidates.empty()) {
    return announce_later(offer);
  }
  const Party& other = offer.candidates.front();
  const auto adapter = adapter_to(other.node);
  if (!adapter && offer.listing->reason == Reason::link_down && offer.candidates.size() == 1) {
    return retry(offer);
  }
  const Check question{offer.party, other.offer, adapter.has_value()};
  if (other.place != offer.party.place && offer.probe && other.probe_port != 0) {
    // Always the same random number, since it may come later than our question.
    offer.probe->send({offer.party.route.remote.address, other.probe_port},
                      number(offer.party.offer));
  }
  ask(offer.party.offer, other.node, question,
      [this, question, adapter](Offer& ours, const Result<Verdict>& verdict) {
        if (verdict && verdict->refusal == Reason::none && !verdict->is_busy && adapter) {
          pair(ours, question, *adapter);
        } else {
          after_refusal(ours, verdict.value_or(Verdict{Reason::manager_lost}));
        }
      });
}

void Matchmaker::pair(Offer& offer, const Check& checked, AdapterNo adapter) {
  if (!has_room(offer)) {
    return offers_.withdraw(offer, Reason::budget);
  }
  const local::Far far{offer.candidates.front().node, adapter};
  nodemgr::Adapter& through = *context_.node.adapters[number(adapter)];
  const auto inbox = context_.node.pool.allocate(offer.party.user, offer.inbox_bytes());
  auto dialled = inbox.and_then([&](const os::Memory& memory) {
    return through.dial(far.node, {memory, Access::read_write});
  });
  if (!dialled) {
    return after_refusal(offer, {reason_for(dialled.error())});
  }
  offer.is_pairing = true;
  // Counted from now, or a burst of offers would all find room.
  const std::uint64_t cost = offer.largest_cost();
  context_.memory += cost;
  std::shared_ptr<void> reservation(nullptr,
                                    [this, cost](void* /*none*/) { context_.memory -= cost; });
  local::ConnectionEnd end{far, std::move(dialled->ticket), *inbox};
  ask(offer.party.offer, far.node,
      Pair{checked, adapter, terms_of(offer, std::move(dialled->call))},
      [this, &through, end, reservation, callee = checked.callee](
          Offer& ours, const Result<Paired>& paired) mutable {
        ours.is_pairing = false;
        if (!paired || paired->verdict.refusal != Reason::none || paired->verdict.is_busy) {
          return after_refusal(ours, paired ? paired->verdict : Verdict{Reason::manager_lost});
        }
        // Both were established at one moment, so no port has been reused in between.
        if (!ours.is_current()) {
          const bool is_stream = ours.party.role == Role::stream;
          return offers_.withdraw(ours, is_stream ? Reason::tcp_event : Reason::rerouted);
        }
        const Result<> leased = through.complete(end.ticket, paired->terms.fabric).and_then([&] {
          return offers_.lease(ours, end, {end.far, callee, paired->terms});
        });
        if (!leased) {
          offers_.withdraw(ours, reason_for(leased.error()));
        }
      });
}

void Matchmaker::after_refusal(Offer& offer, Verdict verdict) {
  const Reason reason = to_reason(number(verdict.refusal));
  if (reason != Reason::none) {
    offer.listing->reason = reason;
  }
  if (reason == Reason::budget || reason == Reason::descriptors) {
    offers_.withdraw(offer, reason);
  } else if (reason == Reason::no_peer || reason == Reason::untrusted ||
             reason == Reason::manager_lost) {
    offer.candidates.erase(offer.candidates.begin());
    check(offer);
  } else {
    std::rotate(offer.candidates.begin(), offer.candidates.begin() + 1, offer.candidates.end());
    retry(offer);
  }
}

void Matchmaker::retry(Offer& offer) {
  // Looking at a link costs nothing.
  const bool is_cheap = offer.listing->reason == Reason::link_down &&
                        offer.candidates.size() == 1 && !adapter_to(offer.candidates.front().node);
  offer.pause = std::min(offer.pause * 2, is_cheap ? 20ms : 1000ms);
  const std::chrono::microseconds jitter(os::random_number() % 1000);
  offer.retry = context_.node.loop.after(offer.pause + jitter, [this, id = offer.party.offer] {
    if (Offer* ours = offers_.find(id)) {
      check(*ours);
    }
  });
}

bool Matchmaker::has_room(const Offer& offer) {
  const bool fits = context_.memory + offer.largest_cost() <= context_.policy.budget;
  if (!fits) {
    context_.short_of_memory = os::Clock::now();
  }
  return fits;
}

Reason Matchmaker::judge(Offer& offer, const Check& question) {
  const Party& ours = offer.party;
  const Party& theirs = question.caller;
  const bool is_elsewhere = theirs.place != ours.place;
  if (theirs.route.reversed() != ours.route || theirs.offer == ours.offer ||
      theirs.role != opposite(ours.role) || (is_elsewhere && ours.route.stays_in_namespace()) ||
      !offer.is_current()) {
    return Reason::no_peer;
  }
  if (is_elsewhere && !(may_be_believed(theirs, ours) && may_be_believed(ours, theirs))) {
    return Reason::untrusted;
  }
  if (!question.has_link) {
    return Reason::link_down;
  }
  if (is_elsewhere && !context_.policy.rules.trusts(ours.route) &&
      !(offer.probe && offer.probe->has_heard(ours.route.remote.address, number(theirs.offer)))) {
    return Reason::unconfirmed;
  }
  return has_room(offer) ? Reason::none : Reason::budget;
}

Verdict Matchmaker::answer(const Check& question) {
  Offer* const offer = offers_.find(question.callee);
  if (offer == nullptr || offer->tenancy) {
    return {Reason::no_peer};
  }
  if (offer->is_pairing) {
    return {.is_busy = true};
  }
  const Reason refusal = judge(*offer, question);
  if (refusal == Reason::budget) {
    offers_.withdraw(*offer, refusal);
  } else if (refusal != Reason::none) {
    offer->listing->reason = refusal;
  }
  return {refusal};
}

Paired Matchmaker::answer(const Pair& question) {
  const nodemgr::Adapters& adapters = context_.node.adapters;
  if (static_cast<std::size_t>(question.adapter) >= adapters.size() ||
      !adapters[number(question.adapter)]->can_map()) {
    return {{Reason::link_down}};
  }
  // First, so that any refusal below also drops the caller's line.
  auto ticket = adapters[number(question.adapter)]->pick_up(question.check.caller.node,
                                                            question.terms.fabric);
  const Verdict verdict = ticket ? answer(question.check) : Verdict{reason_for(ticket.error())};
  if (verdict.refusal != Reason::none || verdict.is_busy) {
    return {verdict};
  }
  const auto terms = accept(*offers_.find(question.check.callee), question, std::move(*ticket));
  return terms ? Paired{{}, *terms} : Paired{{reason_for(terms.error())}};
}

Result<Terms> Matchmaker::accept(Offer& offer, const Pair& question, os::Packet ticket) {
  const Party& caller = question.check.caller;
  nodemgr::Adapter& adapter = *context_.node.adapters[number(question.adapter)];
  TRY(adapter.check_link(caller.node));
  const os::Memory inbox = TRY(context_.node.pool.allocate(offer.party.user, offer.inbox_bytes()));
  std::string reply = TRY(adapter.answer(ticket, {inbox, Access::read_write}));
  const local::Far far{caller.node, question.adapter};
  TRY(offers_.lease(offer, {far, std::move(ticket), inbox}, {far, caller.offer, question.terms}));
  return terms_of(offer, std::move(reply));
}

}  // namespace porpoise::sockets
