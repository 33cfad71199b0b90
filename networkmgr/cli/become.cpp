#include "networkmgr/cli/become.hpp"

#include <unistd.h>

#include <algorithm>

#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {

std::string variable(const char* name) {
  const char* const value = ::getenv(name);
  return value != nullptr ? value : "";
}

Result<> choose_cluster(std::optional<NodeId> wanted) {
  const std::filesystem::path dir = std::filesystem::absolute(local::find_runtime_dir());
  const NodeId node = TRY(local::choose_node(dir, wanted));
  ::setenv(local::kRuntimeDirVariable, dir.c_str(), 1);
  ::setenv(local::kNodeVariable, std::to_string(number(node)).c_str(), 1);
  TRY(local::connect_to_manager(dir, node));
  return {};
}

int execute(std::vector<std::string> words) {
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](auto& word) { return word.data(); });
  ::execvp(argv.front(), argv.data());
  const int error = errno;
  fmt::print(stderr, "porpoise: {}\n",
             fail_errno(error, "run {}", words.front()).value().message());
  return error == ENOENT ? 127 : 126;
}

}  // namespace porpoise::cli
