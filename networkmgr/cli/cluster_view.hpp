// The cluster's status, from the best source that answers.
#pragma once

#include "networkmgr/cli/manager_access.hpp"

namespace porpoise::cli {

/// It keeps its connection from one look to the next.
class ClusterView {
 public:
  /// The network manager's ClusterStatus, or else local_status(). It has `links` only if it is the
  /// former. Both get `healthy`, `runtime_dir`, and the findings in a line each as `problems`.
  Json look(Detail detail = Detail::brief);

 private:
  std::unique_ptr<AdminClient> manager_;
};

/// Brings `healthy` and `problems` up to date with the findings.
void sum_up(Json& status);

}  // namespace porpoise::cli
