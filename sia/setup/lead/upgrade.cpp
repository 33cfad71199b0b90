// --upgrade: the frontend first, and then node by node.
#include "sia/setup/lead/builds.hpp"
#include "sia/setup/lead/health.hpp"
#include "sia/setup/lead/modes.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::sia {
namespace {

bool runs_daemons(const Host& host) {
  const Membership& own = host.facts.membership;
  return (host.is_node && own.node != 0) || (host.is_frontend && own.has_cluster);
}

/// The frontend sees most. Without it, a node tells what it knows by itself.
Host& watcher_for(const Crew& crew, Host& host) {
  Host* const frontend = crew.frontend();
  return frontend != nullptr && frontend->facts.membership.has_cluster ? *frontend : host;
}

/// A fault that the cluster had before is not the upgrade's.
Result<> check_health(Crew& crew, Host& host, const Health& before) {
  crew.report.progress(host.name(), "checking its health");
  Host& watcher = watcher_for(crew, host);
  const bool is_member = host.is_node && host.node_id != 0;
  const Health after =
      TRY(await_health(crew, watcher, "the cluster was not as healthy as before", [&](auto& now) {
        return (!is_member || now.has_this_release(host.node_id)) &&
               std::all_of(now.faults.begin(), now.faults.end(),
                           [&](const auto& fault) { return before.faults.contains(fault.first); });
      }));
  if (!is_member || after.nodes.size() < 2) {
    return {};
  }
  if (after.state != "UP" || after.fabric.empty()) {
    crew.report.note(host.name(), after.fabric.empty()
                                      ? "its links were not tested, for lack of the frontend"
                                      : "its links were not tested, as the cluster was not UP");
    return {};
  }
  const Verdict links =
      TRY(watcher.ask(Command{{"test", "--size", "1M", "--node", std::to_string(host.node_id)}}));
  return links.passed ? Result<>()
                      : fail(Errc::link_down, "its links failed their test:\n{}{}", links.output,
                             links.errors);
}

Result<> upgrade_host(Crew& crew, const Builds& builds, Host& host) {
  const Health before =
      runs_daemons(host) ? TRY(health_seen_by(watcher_for(crew, host))) : Health();
  TRY(host.ask(Activate{.modules = builds.modules_for(host), .access = crew.options.access}));
  TRY(runs_daemons(host) ? check_health(crew, host, before) : test_alone(crew, host));
  return Crew::commit(host);
}

Result<std::string> finish_upgrade(Crew& crew) {
  const std::string done = fmt::format("{} {} release {}.", names_of(crew.targets()),
                                       crew.targets().size() == 1 ? "has" : "have", this_release());
  Host* const frontend = crew.frontend();
  if (frontend == nullptr || !frontend->facts.membership.has_cluster) {
    return done;
  }
  if (const Health health = TRY(health_seen_by(*frontend)); health.state != "UP") {
    return fmt::format(
        "{} The cluster is {}, as it was before, so its pairs were not tested; see "
        "`porpoise diag` on {}.",
        done, health.state, frontend->name());
  }
  TRY(test_cluster(crew, *frontend));
  return done + " The cluster is UP.";
}

}  // namespace

Result<std::string> upgrade(Crew& crew) {
  TRY(on_each(crew.targets(),
              [](Host& host) -> Result<> {
                if (host.facts.installed.release.empty()) {
                  return fail(
                      Errc::not_found,
                      "there is no installation in {} to upgrade; install it, or give its --prefix",
                      host.facts.prefix);
                }
                return {};
              },
              {.goes_on = true}));
  Builds builds = TRY(Builds::plan(crew));
  const Hosts outdated =
      those_of(crew.targets(), [&](const Host& host) { return builds.has_work_for(host); });
  Words plan = builds.steps();
  for (const Host* host : outdated) {
    plan.push_back(fmt::format("Take {} from {} to {}, and check its health.", host->name(),
                               host->facts.installed.release, this_release()));
  }
  plan.emplace_back(outdated.empty() ? "Change nothing, since all hosts are up to date."
                                     : "Keep the configuration and the certificates.");
  if (!TRY(crew.agree_on(plan))) {
    return "";
  }
  TRY(builds.make_and_stage());
  for (Host* host : outdated) {
    crew.report.heading("Upgrading " + host->name());
    TRY(blame(*host, upgrade_host(crew, builds, *host)));
  }
  return finish_upgrade(crew);
}

}  // namespace porpoise::sia
