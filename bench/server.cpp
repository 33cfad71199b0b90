#include "bench/server.hpp"

#include <array>
#include <cerrno>
#include <porpoise/copy.hpp>

#include "bench/plan.hpp"

namespace porpoise::bench {
namespace {

// A leader calls as soon as it has connected, and others wait meanwhile.
constexpr std::chrono::seconds kCallLimit{10};

Result<Listener> take_server_port(NodeId node) {
  // Without spinning, since it may share the follower's CPU.
  const auto session = TRY(Session::open({.node = node, .max_spin = {}}));
  auto listener = Listener::create(session, kServerPort, {.max_message = kMaxProtocolMessage});
  if (!listener && listener.error().code() == Errc::id_in_use) {
    return fail(Errc::id_in_use, "a benchmark server already runs on node {}; use it, or stop it",
                number(node));
  }
  return listener;
}

Result<std::optional<Job>> hear_job(Channel& leader) {
  const Call call = TRY(receive_call(leader, kCallLimit));
  if (!call.order) {
    return std::nullopt;
  }
  const Job job{
      .leader = leader.peer(), .adapter = leader.position().adapter, .order = *call.order};
  TRY(admit(job.order.kind, job.order.test, job.order.parameters(job.adapter)));
  return job;
}

}  // namespace

Result<Server> Server::open(int cpu) {
  const NodeId node = TRY(Session::open()).node();
  auto foreman =
      TRY(Foreman::start({.follower_node = node, .cpus = {.leader = cpu, .follower = cpu}}));
  auto listener = TRY(take_server_port(node));
  return Server(node, {.cpu = cpu, .copy_method = copy_method()}, std::move(foreman),
                std::move(listener));
}

Result<> Server::run(const Complaint& complain) {
  while (true) {
    auto leader = TRY(listener_.accept());
    const auto job = answer_call(leader);
    if (!job) {
      complain(leader.peer(), job.error());
    } else if (*job) {
      const Result<> outcome = TRY(follow(**job, leader)).outcome();
      std::ignore = send_answer(leader, Answer::of(info_, outcome));  // It may be gone.
      if (!outcome) {
        complain(leader.peer(), outcome.error());
      }
    }
  }
}

Result<std::optional<Job>> Server::answer_call(Channel& leader) const {
  auto job = hear_job(leader);
  const Result<> verdict = job ? Result<>() : Failure(job.error());
  const Result<> sent = send_answer(leader, Answer::of(info_, on_node(node_, verdict)));
  return job && !sent ? Failure(sent.error()) : job;
}

Result<Answer> Server::follow(const Job& job, Channel& leader) {
  TRY(foreman_.begin(job));
  std::array<pollfd, 2> events = {{{.fd = foreman_.descriptor(), .events = POLLIN, .revents = 0},
                                   {.fd = leader.descriptor(), .events = POLLIN, .revents = 0}}};
  while (events[0].revents == 0) {
    if (!leader.arm()) {  // A leader has no more to say, so this is its end.
      TRY(foreman_.cancel());
      break;
    }
    if (TEMP_FAILURE_RETRY(::poll(events.data(), events.size(), -1)) < 0) {
      return fail_errno(errno, "wait for the follower");
    }
  }
  return foreman_.finish();
}

}  // namespace porpoise::bench
