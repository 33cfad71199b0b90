// A connection on the ntb fabric.
#pragma once

#include "sisci/fabric/fabric.hpp"
#include "sisci/fabric/ntb/monitor.hpp"

namespace porpoise::fabric::ntb {

Result<std::shared_ptr<Connection>> open_connection(const local::ConnectionEnd& end,
                                                    std::shared_ptr<const Monitor> monitor);

}  // namespace porpoise::fabric::ntb
