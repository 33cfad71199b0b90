// An adapter on an shm fabric.
#pragma once

#include "nodemgr/base/adapter.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr {

/// `peers_dir` is where the node managers of the fabric meet; only their user may enter it.
Result<std::unique_ptr<Adapter>> open_shm_adapter(os::EventLoop& loop,
                                                  const std::filesystem::path& peers_dir,
                                                  NodeId node, AdapterNo adapter);

}  // namespace porpoise::nodemgr
