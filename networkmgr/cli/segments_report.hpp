// What `porpoise segments` prints. It returns the exit status.
#pragma once

#include <optional>
#include <porpoise/error.hpp>
#include <porpoise/types.hpp>

namespace porpoise::cli {

/// `everything` adds interrupts and ports to segments and groups.
Result<int> report_segments(std::optional<NodeId> node, bool everything, bool as_json);

}  // namespace porpoise::cli
