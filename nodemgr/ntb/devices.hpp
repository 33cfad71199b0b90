// Which of the host's NTB cards become the node's adapters, and what is wrong with the rest.
#pragma once

#include "nodemgr/ntb/driver.hpp"

namespace porpoise::nodemgr::ntb {

/// Driver::claim(), with what the PCI bus shows added to a missing driver's error.
Result<std::unique_ptr<Driver>> claim_driver(os::EventLoop& loop, NodeId node);

/// The slots of the `wanted` PCI addresses, or else of all bound devices by address.
/// It logs each card, and its problems.
Result<std::vector<Slot>> choose_devices(const Driver& driver,
                                         const std::vector<std::string>& wanted);

}  // namespace porpoise::nodemgr::ntb
