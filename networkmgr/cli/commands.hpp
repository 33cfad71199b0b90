// The subcommands of `porpoise`.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>
#include <porpoise/error.hpp>
#include <span>

#include "networkmgr/cli/output.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::cli {

/// Makes `action` what `command` does. It returns the exit status; an error is printed and exits 1.
void set_action(CLI::App& command, std::function<Result<int>()> action);

/// The same, and gives it --json, with which an error is printed as JSON too.
void set_reporting_action(CLI::App& command, std::function<Result<int>(bool as_json)> action);

/// The same for an action that returns a Change of proto/network.proto, which is then printed.
void set_change_action(CLI::App& command, std::function<Result<Json>()> act);

/// An option that `parse` turns into `value`, or into a usage error.
template <class Value, class Parse>
CLI::Option* add_parsed(CLI::App& command, const std::string& name, std::optional<Value>& value,
                        Parse parse, const std::string& help) {
  return command.add_option_function<std::string>(
      name,
      [name, &value, parse](const std::string& text) {
        const Result<Value> parsed = parse(text);
        if (!parsed) {
          throw CLI::ValidationError(name, parsed.error().message());
        }
        value = *parsed;
      },
      help);
}

inline CLI::Option* add_node_option(CLI::App& command, std::optional<NodeId>& node,
                                    const std::string& help) {
  return add_parsed(command, "--node", node, parse_node_id, help)->type_name("ID");
}

void add_demo_command(CLI::App& app);
void add_local_commands(CLI::App& app);
/// `program` is what follows "--", which the parser must not see: it would reinterpret some words.
void add_run_command(CLI::App& app, std::optional<std::span<char*>> program);
/// `rest` is what follows the options that count_mpirun_options() takes for ours.
void add_mpirun_command(CLI::App& app, std::span<char*> rest);
std::size_t count_mpirun_options(std::span<char*> words);
void add_watch_commands(CLI::App& app);
void declare_diag(CLI::App& diag);
void add_test_command(CLI::App& app);
void add_admin_commands(CLI::App& app);
void add_segments_command(CLI::App& app);
void add_sockets_command(CLI::App& app);
void add_service_commands(CLI::App& sockets);
void add_ip_command(CLI::App& app);
void add_accel_commands(CLI::App& app);
void add_accel_admin_commands(CLI::App& accel);
void add_adapters_command(CLI::App& app);
void add_modules_command(CLI::App& app);
void add_link_commands(CLI::App& app);
void add_bench_command(CLI::App& app);
void add_completion_command(CLI::App& app);

/// What the last of `words`, which follow the program's name, could become.
void print_completions(const CLI::App& app, std::span<char*> words);

}  // namespace porpoise::cli
