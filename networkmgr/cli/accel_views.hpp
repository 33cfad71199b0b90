// The accelerator pool as the `porpoise` command shows it.
#pragma once

#include <map>

#include "accel/format/messages.hpp"
#include "networkmgr/cli/output.hpp"

namespace porpoise::cli {

using Inventories = std::map<NodeId, Result<accel::Inventory>>;

/// These two give the same: `devices`, `packages`, and the nodes' `problems`.
Json pool_json(const Session& session, const local::PoolPlan& plan, const Inventories& inventories);
Json pool_json(const Json& cluster_status);
void print_pool(const Json& pool);

/// `jobs`, and the nodes' `problems`.
Json jobs_json(const Inventories& inventories, bool with_ended);
void print_jobs(const Json& jobs);

}  // namespace porpoise::cli
