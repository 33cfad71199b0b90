// Hosts joined by NTB, real or virtual, on which the contract suite can run instead of on shm.
//
// This host is node 4. All have this build at the same path, and a running node manager.
//   PORPOISE_TEST_HOSTS   The hosts of node 8 and, if there is one, node 12, as ssh knows them.
//   PORPOISE_TEST_START   A shell command that starts a host's node manager again, and returns.
#pragma once

#include <porpoise/types.hpp>

#include "tests/rig/process.hpp"

namespace porpoise::test {

/// Empty unless the tests are to run on such hosts.
const std::vector<std::string>& other_hosts();

/// Empty for this host.
std::string host_of(NodeId node);

/// The command line that runs `command` on `host`, or here if that is empty.
Arguments on_host(const std::string& host, const Arguments& command);

void start_manager_on(const std::string& host);

}  // namespace porpoise::test
