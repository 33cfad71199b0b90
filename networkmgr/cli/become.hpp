// Turning this process into a program on one of the nodes.
#pragma once

#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <vector>

namespace porpoise::cli {

/// Empty if it is not set.
std::string variable(const char* name);

/// Sets the variables that lead a program to that node, and sees that its manager is there.
Result<> choose_cluster(std::optional<NodeId> wanted);

/// Returns only if that fails, with the status that a shell would give.
int execute(std::vector<std::string> words);

}  // namespace porpoise::cli
