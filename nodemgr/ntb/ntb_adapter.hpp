// An adapter on an ntb fabric: one card, and its link to each of its peers.
#pragma once

#include "nodemgr/base/adapter.hpp"
#include "nodemgr/ntb/driver.hpp"

namespace porpoise::nodemgr::ntb {

/// It lives on while the device is unbound, and works again once that is back.
std::unique_ptr<Adapter> open_adapter(Driver& driver, Slots slots, local::Far self);

}  // namespace porpoise::nodemgr::ntb
