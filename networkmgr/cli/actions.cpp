// Runs what a command does, and prints its error.
#include <fmt/core.h>

#include "networkmgr/cli/commands.hpp"

namespace porpoise::cli {

void set_action(CLI::App& command, std::function<Result<int>()> action) {
  command.callback([action = std::move(action)] {
    const Result<int> status = action();
    if (!status) {
      fmt::print(stderr, "porpoise: {}\n", status.error().message());
    }
    throw CLI::RuntimeError(status.value_or(1));
  });
}

void set_reporting_action(CLI::App& command, std::function<Result<int>(bool as_json)> action) {
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
  set_action(command, [json, action = std::move(action)] {
    Result<int> status = action(json->count() != 0);
    if (!status && json->count() != 0) {
      print_json({{"error", status.error().message()}});
    }
    return status;
  });
}

}  // namespace porpoise::cli
