// --uninstall.
#include "sia/setup/lead/builds.hpp"
#include "sia/setup/lead/modes.hpp"

namespace porpoise::sia {
namespace {

/// The frontend goes last: if a node fails, the next run needs its list of the nodes.
Result<> remove_from_all(const Crew& crew) {
  const auto remove = [&](Host& host) -> Result<> {
    TRY(host.ask(Uninstall{crew.options.purges}));
    host.facts.installed = {};
    return {};
  };
  Host* const frontend = crew.frontend();
  TRY(on_each(those_of(crew.nodes(), [&](const Host& host) { return &host != frontend; }), remove,
              {.goes_on = true}));
  return frontend != nullptr ? blame(*frontend, remove(*frontend)) : Result<>();
}

}  // namespace

Result<std::string> uninstall(Crew& crew) {
  const bool purges = crew.options.purges;
  const Hosts installed =
      those_of(crew.targets(), [](const Host& host) { return host.facts.has_record; });
  const Hosts systems =
      those_of(crew.targets(), [](const Host& host) { return host.facts.is_system; });
  Words plan;
  for (const Host* host : crew.targets()) {
    plan.push_back(fmt::format(
        "{} {} on {}.",
        host->facts.has_record ? "Remove Porpoise from" : "There is nothing to remove in",
        host->facts.prefix, host->name()));
  }
  if (!systems.empty()) {
    plan.push_back(fmt::format("{} /etc/porpoise, with the configuration and the keys, on {}.",
                               purges ? "Remove" : "Keep", names_of(systems)));
  }
  if (!TRY(crew.agree_on(plan, true))) {
    return "";
  }
  crew.report.heading("Removing");
  TRY(remove_from_all(crew));
  if (std::error_code ignored; purges && !build_cache().empty()) {
    std::filesystem::remove_all(build_cache(), ignored);
  }
  const bool ends_cluster = !those_of(systems, [](const Host& host) {
                               return host.facts.membership.has_cluster;
                             }).empty();
  for (const Host* host : systems) {
    if (const Membership& own = host->facts.membership; own.node != 0 && !ends_cluster) {
      crew.report.note(host->name(), fmt::format("if it is to leave its cluster for good, run "
                                                 "`porpoise node remove {}` on the frontend",
                                                 own.node));
    }
  }
  if (!installed.empty()) {
    return fmt::format("Porpoise is removed from {}.", names_of(installed));
  }
  return purges && !systems.empty() ? "Porpoise was not installed. Any configuration is removed."
                                    : "Porpoise was not installed.";
}

}  // namespace porpoise::sia
