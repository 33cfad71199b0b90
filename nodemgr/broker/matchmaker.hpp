// Finds an offer's other end, makes sure that it is that, and leases both their rings.
#pragma once

#include "nodemgr/broker/board.hpp"
#include "nodemgr/broker/offers.hpp"

namespace porpoise::sockets {

class Matchmaker {
 public:
  Matchmaker(Context& context, Offers& offers) : context_(context), offers_(offers) {}

  void introduce(const Offer& offer);

  /// Whether the budget has room for its lease.
  bool has_room(const Offer& offer);

  // ---- For the other end's broker, which may be this one.

  Candidates answer(const Announce& question) { return board_.post(question.party); }
  Verdict answer(const Check& question);
  Paired answer(const Pair& question);

 private:
  /// The handler runs only if the offer still awaits a partner.
  template <class Asked, class Handler>
  void ask(OfferId id, NodeId node, Asked question, Handler on_answer);

  void announce(const Offer& offer, std::vector<NodeId> boards);
  void knock(const Offer& offer) const;
  void announce_later(Offer& offer);
  void check(Offer& offer);
  void pair(Offer& offer, const Check& checked, AdapterNo adapter);
  void after_refusal(Offer& offer, Verdict verdict);
  void retry(Offer& offer);

  [[nodiscard]] std::optional<AdapterNo> adapter_to(NodeId node) const;
  [[nodiscard]] Reason judge(Offer& offer, const Check& question);
  Result<Terms> accept(Offer& offer, const Pair& question, os::Packet ticket);

  Context& context_;
  Offers& offers_;
  Board board_;
};

}  // namespace porpoise::sockets
