// Which of the host's NTB cards become the node's adapters, and what is wrong with the rest.
#pragma once

#include "nodemgr/ntb/driver.hpp"

namespace porpoise::nodemgr::ntb {

/// Driver::claim(), with what the PCI bus shows added to a missing driver's error.
Result<std::unique_ptr<Driver>> claim_driver(os::EventLoop& loop, NodeId node);

/// Each adapter's cards: those at the `wanted` PCI addresses, or else all bound ones by address, in
/// equal shares for `fabrics` adapters, or one each if that is zero. It logs each card's problems.
Result<std::vector<Slots>> choose_devices(const Driver& driver,
                                          const std::vector<std::vector<std::string>>& wanted,
                                          unsigned fabrics);

}  // namespace porpoise::nodemgr::ntb
