// scibench2, scipp, dma_bench and intr_bench.
#include <algorithm>
#include <cerrno>
#include <fstream>

#include "bench/tools/report.hpp"
#include "bench/tools/trials.hpp"

namespace porpoise::bench::tools {
namespace {

Result<const Tool*> tool_called(std::string_view name) {
  const auto* tool = std::ranges::find(kTools, name, &Tool::name);
  if (tool == kTools.end()) {
    return fail(Errc::invalid_argument,
                "call this program scibench2, scipp, dma_bench or intr_bench");
  }
  return tool;
}

Result<> write_file(const std::string& path, const std::string& text, std::ios::openmode mode) {
  if (!path.empty() && !(std::ofstream(path, mode) << text << std::flush)) {
    return fail_errno(errno, "write {}", path);
  }
  return {};
}

Result<> run_client(const Session& session, const Tool& tool, const Options& options) {
  TRY(write_file(options.json_file, "", std::ios::app));  // Fails now, rather than after the run.
  auto server = TRY(find_partner(session, tool, options));
  print_heading(tool, session.node(), server);
  std::vector<Measurement> measurements;
  for (const Trial& trial : options.trials) {
    // On one CPU, a waiter that never yields would only measure the scheduler.
    if (!server.shares_cpu || trial.workload.waiting != Waiting::spinning) {
      const Figures figures = TRY(lead_trial(session, server, trial));
      measurements.push_back({trial, figures});
      print_row(measurements.back(), measurements.size() == 1);
    }
  }
  TRY(dismiss(server));
  print_notes(measurements.back(), server);
  return write_file(options.json_file, json_report(tool, session.node(), server, measurements),
                    std::ios::trunc);
}

Result<> run_server(const Session& session, const Tool& tool, const Options& options) {
  auto client = TRY(find_partner(session, tool, options));
  TRY(follow_trials(session, client));
  fmt::print("{}: served node {} on fabric {}. The client has the figures.\n", tool.name,
             number(options.partner), client.adapter.fabric);
  return {};
}

Result<> run_tool(std::string_view name, std::span<const std::string_view> words) {
  const Tool& tool = *TRY(tool_called(name));
  const Options options = TRY(parse_options(tool, words));
  if (options.help) {
    fmt::print("{}", usage(tool));
    return {};
  }
  if (options.cpu) {
    TRY(pin_to(TRY(choose_cpus({*options.cpu})).leader));
  }
  // This session only agrees on trials, so it leaves the CPU to them.
  const auto session = TRY(Session::open({.max_spin = {}}));
  return (options.role == Role::leader ? run_client : run_server)(session, tool, options);
}

}  // namespace
}  // namespace porpoise::bench::tools

int main(int argc, char** argv) {
  const char* name = program_invocation_short_name;
  try {
    const std::vector<std::string_view> words(argv + 1, argv + argc);
    porpoise::must(porpoise::bench::tools::run_tool(name, words));
    return EXIT_SUCCESS;
  } catch (const std::bad_alloc&) {
    fmt::print(stderr, "{}: out of memory: choose a smaller size\n", name);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", name, error.what());
  }
  return EXIT_FAILURE;
}
