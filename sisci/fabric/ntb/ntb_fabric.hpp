// The ntb fabric: hosts joined by PCIe non-transparent bridges, through the porpoise_ntb driver.
#pragma once

#include "sisci/fabric/fabric.hpp"

namespace porpoise::fabric::ntb {

Result<std::shared_ptr<Fabric>> open_fabric(const os::Packet& details);

}  // namespace porpoise::fabric::ntb
