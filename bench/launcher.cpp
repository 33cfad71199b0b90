#include "bench/launcher.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <random>

#include "bench/child.hpp"

namespace porpoise::bench {
namespace {

bool ends_soon(const Child& child) {
  constexpr int kGraceMilliseconds = 2000;
  pollfd ending = child.ending();
  return TEMP_FAILURE_RETRY(::poll(&ending, 1, kGraceMilliseconds)) > 0;
}

Result<Figures> supervise(Child& leader, Child& follower) {
  std::array endings = {leader.ending(), follower.ending()};
  if (TEMP_FAILURE_RETRY(::poll(endings.data(), endings.size(), -1)) < 0) {
    return fail_errno(errno, "wait for the two programs");
  }
  const bool leader_first = endings[0].revents != 0;
  Child& last = leader_first ? follower : leader;
  auto first_result = (leader_first ? leader : follower).finish();
  if (first_result) {
    const Figures last_figures = TRY(last.finish());
    return leader_first ? *first_result : last_figures;
  }
  if (may_be_a_consequence(first_result.error()) && ends_soon(last)) {
    TRY(last.finish());
  }
  return first_result;
}

}  // namespace

std::string cpus_text(const Placement& placement) {
  if (!placement.server) {
    return cpus_text(placement.cpus);
  }
  return fmt::format("CPU {} here and the server's CPU {}", placement.cpus.leader,
                     placement.server->cpu);
}

Result<AdapterInfo> inspect_path(const Placement& placement, AdapterNo adapter) {
  const auto session =
      TRY(Session::open({.node = placement.leader_node, .runtime_dir = placement.runtime_dir}));
  TRY(session.probe(placement.follower_node, adapter));
  return session.adapters().at(number(adapter));
}

Result<Figures> launch(const Workload& workload, Parameters parameters,
                       const Placement& placement) {
  parameters = for_new_run(parameters, placement);
  const auto start = [&](NodeId node, Role role) {
    return Child::start(
        node, [&] { return on_node(node, run_side(workload, parameters, placement, role)); });
  };
  auto follower = TRY(start(placement.follower_node, Role::follower));
  auto leader = TRY(start(placement.leader_node, Role::leader));
  return supervise(leader, follower);
}

Parameters for_new_run(Parameters parameters, const Placement& placement) {
  std::random_device random;
  parameters.port = Port{std::uniform_int_distribution(kFirstRunPort, kLastRunPort)(random)};
  parameters.seed = random();
  parameters.shared_cpu = placement.shares_cpu();
  return parameters;
}

Result<Sessions> open_sessions(const Workload& workload, const Placement& placement, Role role) {
  const bool leads = role == Role::leader;
  SessionOptions options = session_options(workload.waiting);
  options.runtime_dir = placement.runtime_dir;
  options.node = leads ? placement.leader_node : placement.follower_node;
  if (placement.pinned) {
    TRY(pin_to(leads ? placement.cpus.leader : placement.cpus.follower));
    if (workload.follower_sleeps && placement.can_map) {
      options.library_cpus = {placement.cpus.follower};
    }
  }
  std::optional<sci::Library> c_api;
  if (workload.uses_c_api) {
    c_api.emplace(TRY(sci::Library::initialize(options)));
  }
  auto session = TRY(Session::open(options));
  return Sessions{std::move(c_api), std::move(session)};
}

Result<Figures> run_side(const Workload& workload, const Parameters& parameters,
                         const Placement& placement, Role role, const Side::Lookout& lookout) {
  const auto sessions = TRY(open_sessions(workload, placement, role));
  const NodeId peer = role == Role::leader ? placement.follower_node : placement.leader_node;
  auto side = TRY(Side::join(sessions.session, peer, role, parameters, lookout));
  return workload.run(side);
}

bool may_be_a_consequence(const Error& error) {
  constexpr std::array kConsequences = {Errc::closed, Errc::peer_lost, Errc::not_found,
                                        Errc::refused};
  return std::ranges::count(kConsequences, error.code()) > 0;
}

}  // namespace porpoise::bench
