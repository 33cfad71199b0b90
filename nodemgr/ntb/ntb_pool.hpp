// Memory for the ntb fabric.
#pragma once

#include "nodemgr/base/accounts.hpp"
#include "nodemgr/base/memory_pool.hpp"
#include "nodemgr/ntb/driver.hpp"

namespace porpoise::nodemgr::ntb {

/// Blocks of the driver's pool. The driver knows whose each is, so a restart forgets no charge.
Result<std::unique_ptr<MemoryPool>> open_pool(Driver& driver, Accounts& accounts, NodeId node);

}  // namespace porpoise::nodemgr::ntb
