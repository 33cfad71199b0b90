#include "bench/client.hpp"

#include "bench/child.hpp"
#include "bench/protocol.hpp"

namespace porpoise::bench {
namespace {

constexpr std::chrono::seconds kServerStartLimit{5};
constexpr std::chrono::seconds kTurnLimit{60};
// How long a leader that has failed waits to hear whether the follower did so first.
constexpr std::chrono::seconds kCauseLimit{10};

bool is_hang_up(const Error& error) {
  return error.code() == Errc::closed || error.code() == Errc::peer_lost;
}

Result<Channel> dial_server(const Session& session, NodeId node, AdapterNo adapter) {
  auto channel = Channel::connect(session, node, kServerPort,
                                  {.adapter = adapter,
                                   .wait = kServerStartLimit,
                                   .max_message = kMaxProtocolMessage,
                                   .failover = false});
  if (!channel && channel.error().code() == Errc::not_found) {
    return fail(Errc::not_found,
                "no benchmark server runs on node {}; start `porpoise bench --serve` there",
                number(node));
  }
  if (!channel && channel.error().code() == Errc::permission_denied) {
    return fail(Errc::permission_denied,
                "the benchmark server on node {} is another user's; run `porpoise bench --serve` "
                "there as the same user as here",
                number(node));
  }
  return channel;
}

Result<Answer> hear_server(Channel& server, Timeout timeout) {
  auto answer = receive_answer(server, timeout);
  if (!answer && answer.error().code() == Errc::closed) {
    return fail(Errc::closed,
                "the benchmark server on node {} gave up, as it does when the link fails; see its "
                "output",
                number(server.peer()));
  }
  if (!answer && answer.error().code() == Errc::peer_lost) {
    return fail(Errc::peer_lost,
                "the benchmark server on node {} has ended; start `porpoise bench --serve` there "
                "again",
                number(server.peer()));
  }
  return answer;
}

// Returns once it is this leader's turn.
Result<ServerInfo> call_server(Channel& server, const Call& call) {
  TRY(send_call(server, call));
  const auto answer = hear_server(server, kTurnLimit);
  if (!answer && answer.error().code() == Errc::timed_out) {
    return fail(Errc::timed_out,
                "the benchmark server on node {} has been busy with another run for {} s; try "
                "again later",
                number(server.peer()), kTurnLimit.count());
  }
  TRY(TRY(answer).outcome());
  return answer->server;
}

Result<Figures> lead_side(const Session& session, Channel& server, const Workload& workload,
                          const Parameters& parameters) {
  auto side =
      TRY(Side::join(session, server.peer(), Role::leader, parameters, while_silent(server)));
  return workload.run(side);
}

// What the server knows of why the leader was left alone, if anything.
Result<> hear_cause(Channel& server) {
  const auto answer = hear_server(server, kCauseLimit);
  if (!answer) {
    return is_hang_up(answer.error()) ? Failure(answer.error()) : Result<>();
  }
  const Result<> outcome = answer->outcome();
  return !outcome && is_hang_up(outcome.error()) ? Result<>() : outcome;
}

Result<Figures> order_and_lead(const Trial& trial, const Placement& placement) {
  const NodeId here = placement.leader_node;
  const Parameters parameters = for_new_run(trial.parameters, placement);
  const auto sessions = TRY(on_node(here, open_sessions(trial.workload, placement, Role::leader)));
  const Session& session = sessions.session;
  auto server = TRY(dial_server(session, placement.follower_node, parameters.adapter));
  TRY(call_server(server, {.order = Order::of(trial.test->kind, trial.test->name, parameters)}));
  auto figures = on_node(here, lead_side(session, server, trial.workload, parameters));
  if (figures) {
    TRY(TRY(hear_server(server, kForever)).outcome());
  } else if (may_be_a_consequence(figures.error())) {
    // The server may have noticed a failed link first, and cannot say so across it.
    const Result<> path = session.probe(placement.follower_node, parameters.adapter);
    if (!path && path.error().code() == Errc::link_down) {
      return Failure(path.error());
    }
    TRY(hear_cause(server));
  }
  return figures;
}

}  // namespace

Result<ServerInfo> find_server(const Placement& placement, AdapterNo adapter) {
  const auto session =
      TRY(Session::open({.node = placement.leader_node, .runtime_dir = placement.runtime_dir}));
  auto server = TRY(dial_server(session, placement.follower_node, adapter));
  return call_server(server, {});
}

Result<Figures> launch_with_server(const Trial& trial, const Placement& placement) {
  const auto work = [&] { return order_and_lead(trial, placement); };
  return TRY(Child::start(placement.leader_node, work)).finish();
}

}  // namespace porpoise::bench
