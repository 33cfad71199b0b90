// The subcommands of `porpoise`.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>
#include <porpoise/error.hpp>
#include <span>

namespace porpoise::cli {

/// Makes `action` what `command` does. It returns the exit status; an error is printed and exits 1.
void set_action(CLI::App& command, std::function<Result<int>()> action);

void add_demo_command(CLI::App& app);
void add_local_commands(CLI::App& app);
/// `program` is what follows "--", which the parser must not see: it would reinterpret some words.
void add_run_command(CLI::App& app, std::optional<std::span<char*>> program);
void add_status_command(CLI::App& app);
void add_segments_command(CLI::App& app);
void add_adapters_command(CLI::App& app);
void add_link_commands(CLI::App& app);
void add_bench_command(CLI::App& app);

}  // namespace porpoise::cli
