#include "bench/tools/trials.hpp"

#include "bench/child.hpp"
#include "bench/protocol.hpp"

namespace porpoise::bench::tools {
namespace {

// How long a side that was left alone waits to hear why.
constexpr std::chrono::seconds kExplanationLimit{10};

// A channel's own words for its end would tell a user little.
template <class T>
Result<T> from_partner(const Partner& partner, Result<T> result) {
  if (!result &&
      (result.error().code() == Errc::closed || result.error().code() == Errc::peer_lost)) {
    return fail(Errc::peer_lost,
                "the partner on node {} ended before the run did, or the link to it failed",
                number(partner.channel.peer()));
  }
  return result;
}

// Once a trial has been ordered, each side plays it and tells the other how that went.
Result<Figures> play(const Session& session, Partner& partner, Trial trial, Role role) {
  const NodeId here = session.node();
  const NodeId there = partner.channel.peer();
  const bool leads = role == Role::leader;
  const Placement placement{
      .leader_node = leads ? here : there, .follower_node = leads ? there : here, .pinned = false};
  trial.parameters.shared_cpu = partner.shares_cpu;
  auto figures =
      run_side(trial.workload, trial.parameters, placement, role, while_silent(partner.channel));

  const bool own_fault = !figures && !may_be_a_consequence(figures.error());
  const Result<> fault = own_fault ? Failure(figures.error()) : Result<>();
  std::ignore = send_answer(partner.channel, Answer::of({}, on_node(here, fault)));  // If it can.
  TRY(fault);
  const Timeout limit = figures ? kForever : kExplanationLimit;
  TRY(TRY(receive_answer(partner.channel, limit)).outcome());
  return figures;
}

Result<Figures> order_and_play(const Session& session, Partner& server, Trial trial) {
  trial.parameters = for_new_run(trial.parameters, {});
  TRY(send_call(server.channel,
                {.order = Order::of(trial.test->kind, trial.test->name, trial.parameters)}));
  return play(session, server, std::move(trial), Role::leader);
}

Result<> take_orders(const Session& session, Partner& client) {
  while (const auto order = TRY(receive_call(client.channel, kForever)).order) {
    auto trial = TRY(admit(order->kind, order->test, order->parameters(client.adapter.number)));
    TRY(play(session, client, std::move(trial), Role::follower));
  }
  return send_answer(client.channel, {});
}

}  // namespace

Result<Figures> lead_trial(const Session& session, Partner& server, const Trial& trial) {
  return from_partner(server, order_and_play(session, server, trial));
}

Result<> dismiss(Partner& server) {
  TRY(from_partner(server, send_call(server.channel, {})));
  return TRY(from_partner(server, receive_answer(server.channel, kForever))).outcome();
}

Result<> follow_trials(const Session& session, Partner& client) {
  return from_partner(client, take_orders(session, client));
}

}  // namespace porpoise::bench::tools
