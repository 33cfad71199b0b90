// Starting the build tree's programs on a node, as users do.
#pragma once

#include "tests/rig/cluster.hpp"

namespace porpoise::test {

inline std::string example_program(const std::string& name) {
  const auto build_dir = std::filesystem::path(program("porpoise")).parent_path().parent_path();
  return build_dir / "examples" / name;
}

/// The command that runs `path` with `arguments` on `node`, in the same process.
inline Arguments run_on(NodeId node, const std::string& path, const Arguments& arguments) {
  Arguments command = {program("porpoise"), "run", "--node", text(node), "--", path};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace porpoise::test
