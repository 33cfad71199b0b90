// porpoise-setup: the program in the self-installing archive. The admin runs it as the lead, which
// sends a copy of itself to each host, as its agent there.
#include "control/files.hpp"
#include "sia/setup/agent/agent.hpp"
#include "sia/setup/lead/interrupt.hpp"
#include "sia/setup/lead/modes.hpp"
#include "sia/setup/lead/questions.hpp"
#include "sia/setup/protocol/wire.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::sia {
namespace {

Result<std::string> write_here(const Files& files) {
  Words names;
  for (const auto& [name, contents] : files) {
    names.push_back(std::filesystem::path(name).filename());
    TRY(control::replace_file(names.back(), contents));
  }
  return fmt::format("Wrote {}.", join(names, ", "));
}

Result<std::string> make_packages(Crew& crew) {
  Host& host = *crew.nodes().front();
  if (::access(".", W_OK) != 0) {
    return fail_errno(errno, "write the packages to this folder");
  }
  Words plan{
      "Build the packages, and write them to this folder. Nothing of Porpoise is installed."};
  if (const Words& missing = host.facts.missing_to_build; !missing.empty()) {
    plan.push_back(fmt::format("The build needs these packages: {}.", join(missing, " ")));
  }
  if (!TRY(crew.agree_on(plan))) {
    return "";
  }
  const Build build{crew.payload.sources, crew.options.cmake_options};
  return write_here(TRY(blame(host, host.ask(BuildPackages{build}))));
}

Result<std::string> run_mode(Crew& crew) {
  TRY(crew.assemble());
  switch (crew.options.mode) {
    case Mode::install_all:
      return install_all(crew);
    case Mode::install_node:
      return install_node(crew);
    case Mode::install_frontend:
      return install_frontend(crew);
    case Mode::upgrade:
      return upgrade(crew);
    case Mode::uninstall:
      return uninstall(crew);
    default:
      return make_packages(crew);
  }
}

Result<std::string> lead(Options options, const Payload& payload, Report& report) {
  if (options.mode == Mode::get_tarball) {
    return options.is_dry_run ? fmt::format("This would write {}.", tarball_name())
                              : write_here({{tarball_name(), payload.sources}});
  }
  if (!options.is_batch) {
    TRY(ask_questions(options));
  }
  if (!options.is_dry_run || !options.log.empty()) {
    TRY(report.open_log(options.log));
  }
  report.say(fmt::format("Porpoise {}", this_release()));
  Crew crew(options, payload, report);
  Result<std::string> outcome = run_mode(crew);
  if (is_interrupted()) {
    report.say("Interrupted. Each host undoes the step that it was in.");
  }
  crew.disband();
  return outcome;
}

int run_lead(int argc, char** argv) {
  const Payload payload = must(take_payload());
  const auto options = parse_options(argc, argv);
  if (!options) {
    return options.error();
  }
  catch_interrupts();
  os::raise_descriptor_limit();
  Report report;
  const Result<std::string> outcome = lead(*options, payload, report);
  if (!report.log_file().empty()) {
    report.say("The log is " + report.log_file());
  }
  if (outcome) {
    report.say(*outcome);
    return 0;
  }
  report.complain(fmt::format("FAILED: {}", outcome.error().message()));
  if (!report.log_file().empty() && outcome.error().code() != Errc::cancelled) {
    report.complain("Mend that, and run the same command again: it does what is left.");
  }
  return 1;
}

}  // namespace
}  // namespace porpoise::sia

int main(int argc, char** argv) {
  try {
    const bool is_agent = argc == 2 && argv[1] == std::string_view(porpoise::sia::kAgentFlag);
    return is_agent ? porpoise::sia::serve_lead() : porpoise::sia::run_lead(argc, argv);
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "porpoise-setup: %s\n", error.what());
    return 1;
  }
}
