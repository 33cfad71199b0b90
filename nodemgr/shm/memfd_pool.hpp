// Memory for the shm fabric.
#pragma once

#include "nodemgr/base/accounts.hpp"
#include "nodemgr/base/memory_pool.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr {

/// Every block is a fresh, sealed memfd, which its program backs with pages, so that they are its
/// own to pay for. A predecessor's block is charged to the first user who shows it.
Result<std::unique_ptr<MemoryPool>> open_memfd_pool(os::EventLoop& loop, Accounts& accounts);

}  // namespace porpoise::nodemgr
