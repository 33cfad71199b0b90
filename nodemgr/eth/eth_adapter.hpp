// An adapter on an eth fabric.
#pragma once

#include "nodemgr/base/adapter.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr::eth {

struct AdapterParts {
  os::EventLoop& loop;
  const Settings& settings;
  std::filesystem::path peers_dir;
  AdapterNo adapter;
  bool is_last;
  Ethernet ethernet;
  std::function<void()> on_links_changed;  ///< Runs from the loop.
};

Result<std::unique_ptr<Adapter>> open_adapter(AdapterParts parts);

}  // namespace porpoise::nodemgr::eth
