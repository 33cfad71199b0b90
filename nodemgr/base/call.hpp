// A request for a connection, as the callee's manager gets it.
#pragma once

#include "sisci/local/messages.hpp"

namespace porpoise::nodemgr {

struct Call {
  local::Far from{};
  os::Credentials user{};
  local::Key key{};
  std::uint64_t size = 0;  ///< Of the callee's inbox, or of a group that is to be made.
  Permissions group_permissions{};
  bool rejoining = false;
  std::string greeting{};
  std::string fabric{};  ///< From Adapter::dial().
};

}  // namespace porpoise::nodemgr
