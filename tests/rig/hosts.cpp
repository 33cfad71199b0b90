#include "tests/rig/hosts.hpp"

#include <cstdlib>
#include <sstream>

#include "tests/rig/expect.hpp"

namespace porpoise::test {
namespace {

std::string quoted_for_shell(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return quoted + "'";
}

}  // namespace

const std::vector<std::string>& other_hosts() {
  static const std::vector<std::string> kHosts = [] {
    const char* given = ::secure_getenv("PORPOISE_TEST_HOSTS");
    std::istringstream list(given != nullptr ? given : "");
    std::vector<std::string> hosts;
    for (std::string host; std::getline(list, host, ',');) {
      hosts.push_back(host);
    }
    return hosts;
  }();
  return kHosts;
}

std::string host_of(NodeId node) {
  const std::size_t index = static_cast<std::size_t>(node) / 4 - 1;
  return index == 0 ? "" : other_hosts().at(index - 1);
}

Arguments on_host(const std::string& host, const Arguments& command) {
  if (host.empty()) {
    return command;
  }
  Arguments line{"ssh", host, "exec"};
  for (const std::string& word : command) {
    line.push_back(quoted_for_shell(word));
  }
  return line;
}

void start_manager_on(const std::string& host) {
  const char* command = ::secure_getenv("PORPOISE_TEST_START");
  if (command == nullptr) {
    throw std::runtime_error("set PORPOISE_TEST_START to a command that starts a node manager");
  }
  EXPECT_TRUE(exits(run(on_host(host, {"sh", "-c", command})), 0));
}

}  // namespace porpoise::test
