// The subcommands of `porpoise`. Each lives in a file of its own.
#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <porpoise/error.hpp>

namespace porpoise::cli {

/// Makes `action` what `command` does. It returns the exit status; an error is printed and exits 1.
void set_action(CLI::App& command, std::function<Result<int>()> action);

void add_demo_command(CLI::App& app);
void add_local_commands(CLI::App& app);
void add_run_command(CLI::App& app);
void add_status_command(CLI::App& app);
void add_segments_command(CLI::App& app);
void add_link_commands(CLI::App& app);
void add_bench_command(CLI::App& app);

}  // namespace porpoise::cli
