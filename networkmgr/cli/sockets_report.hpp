// What `porpoise sockets` prints.
#pragma once

#include <optional>
#include <porpoise/error.hpp>
#include <porpoise/types.hpp>

namespace porpoise::cli {

/// These return the exit status.
Result<int> report_sockets(std::optional<NodeId> node, bool as_json);
Result<int> explain_program(pid_t pid, bool as_json);

}  // namespace porpoise::cli
