// porpoise: the command for users and admins.
#include <fmt/core.h>

#include <algorithm>

#include "control/manual.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/output.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::cli {
namespace {

constexpr int kUsageStatus = 2;

constexpr const char* kFooter = R"(To begin:
  porpoise demo                        see it work, on a private cluster
  porpoise local up                    start nodes 4 and 8 on this host
  porpoise run --node 8 -- PROGRAM     run a program on one of them
  porpoise run --sockets -- PROGRAM    speed up its TCP and UDP traffic
  porpoise mpirun -np 4 PROGRAM        run an MPI program on the nodes
  porpoise config init HOST...         set up a cluster of several hosts

Environment:
  PORPOISE_RUNTIME_DIR   where the cluster's sockets live
  PORPOISE_NODE          the node that a program uses (default: the lowest)
  PORPOISE_CONFIG_DIR    the configuration and certificates (default: /etc/porpoise)

`porpoise COMMAND --help` tells more.)";

/// The words for our parser, and those for another program, which it would reinterpret.
struct Split {
  std::span<char*> own;
  std::optional<std::span<char*>> others{};
};

Split split_words(std::span<char*> words) {
  const std::string_view command = words.size() > 1 ? words[1] : "";
  if (command == "mpirun") {
    const std::size_t own = 2 + count_mpirun_options(words.subspan(2));
    return {words.first(own), words.subspan(own)};
  }
  const auto dashes = std::find(words.begin(), words.end(), std::string_view("--"));
  if (command == "run" && dashes != words.end()) {
    return {{words.begin(), dashes}, std::span(dashes + 1, words.end())};
  }
  return {words};
}

void add_commands(CLI::App& app, std::optional<std::span<char*>> program) {
  add_demo_command(app);
  add_local_commands(app);
  add_run_command(app, program);
  add_mpirun_command(app, program.value_or(std::span<char*>()));
  add_watch_commands(app);
  declare_diag(*app.add_subcommand("diag"));
  add_test_command(app);
  add_segments_command(app);
  add_sockets_command(app);
  add_ip_command(app);
  add_accel_commands(app);
  add_adapters_command(app);
  add_modules_command(app);
  add_link_commands(app);
  add_admin_commands(app);
  add_bench_command(app);
  add_completion_command(app);
  app.footer(kFooter);  // Last, or the subcommands would inherit it.
  app.require_subcommand(0, 1);
}

int run(std::span<char*> words) {
  const auto [own, others] = split_words(words);
  const bool is_diag = !words.empty() && std::string_view(words[0]).ends_with("dis_diag");

  CLI::App app("Porpoise, a shared-memory cluster interconnect.",
               is_diag ? "dis_diag" : "porpoise");
  app.set_version_flag("--version", this_release());
  control::add_manual_flag(app, 1);
  if (is_diag) {
    declare_diag(app);
  } else {
    add_commands(app, others);
  }
  if (words.size() > 1 && words[1] == std::string_view("--complete")) {
    print_completions(app, words.subspan(2));
    return 0;
  }
  try {
    app.parse(static_cast<int>(own.size()), own.data());
  } catch (const CLI::RuntimeError& outcome) {
    return outcome.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageStatus;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kUsageStatus;
  }
  return 0;
}

}  // namespace

}  // namespace porpoise::cli

int main(int argc, char** argv) {
  try {
    return porpoise::cli::run({argv, static_cast<std::size_t>(argc)});
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "porpoise: %s\n", error.what());
    return 1;
  }
}
