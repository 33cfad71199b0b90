// The eth fabric: any hosts with Ethernet.
#pragma once

#include "sisci/fabric/fabric.hpp"

namespace porpoise::fabric::eth {

Result<std::shared_ptr<Fabric>> open_fabric(const os::Packet& packet, const Context& context);

}  // namespace porpoise::fabric::eth
