// What every service of a node works with.
#pragma once

#include "nodemgr/base/accounts.hpp"
#include "nodemgr/base/adapter.hpp"
#include "nodemgr/base/memory_pool.hpp"
#include "nodemgr/base/peers.hpp"

namespace porpoise::nodemgr {

struct Resources {
  const Settings& settings;
  os::EventLoop& loop;
  Accounts& accounts;
  MemoryPool& pool;
  const Adapters& adapters;
  const std::unique_ptr<Peers>& peers;  ///< Opened last, since it calls back at once.
};

}  // namespace porpoise::nodemgr
