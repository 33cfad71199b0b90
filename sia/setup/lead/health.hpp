// How the cluster is, as `porpoise status` and `porpoise test` on one of its hosts tell.
#pragma once

#include <set>

#include "sia/setup/lead/crew.hpp"

namespace porpoise::sia {

struct Health {
  struct Node {
    bool is_running = false;
    bool cannot_start = false;  ///< Its daemon calls in, but has no adapter to serve with.
    std::string release{};
  };

  std::string state{};
  std::string fabric{};  ///< Empty unless the network manager has answered.
  std::map<unsigned, Node> nodes{};
  /// What keeps the state from UP: by cause and node, the text with its cure.
  std::map<std::string, std::string> faults{};

  /// Whether the node's daemon calls in, and is of this release.
  [[nodiscard]] bool has_this_release(unsigned node) const;
};

Result<Health> health_seen_by(Host& watcher);

/// Until `is_good` has held for a second. The error is `expectation` and the faults.
Result<Health> await_health(const Crew& crew, Host& watcher, const std::string& expectation,
                            const std::function<bool(const Health&)>& is_good);

/// The all-pairs test, with its table.
Result<> test_cluster(Crew& crew, Host& frontend);

/// For a host that is in no cluster.
Result<> test_alone(Crew& crew, Host& host);

}  // namespace porpoise::sia
