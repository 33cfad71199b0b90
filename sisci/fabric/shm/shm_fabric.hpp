// The shm fabric: programs and containers on one host.
#pragma once

#include "sisci/fabric/fabric.hpp"

namespace porpoise::fabric::shm {

Result<std::shared_ptr<Fabric>> open_fabric(const os::Packet& details, NodeId node,
                                            os::Residency residency);

}  // namespace porpoise::fabric::shm
