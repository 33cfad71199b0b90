// The chips that Linux has NTB drivers for, as of 6.12.
#pragma once

#include "control/pci/discovery.hpp"

namespace porpoise::pci {

struct Identity {
  std::uint16_t vendor = 0;
  std::uint16_t device = 0;
  std::uint16_t device_class = 0;  ///< Base class and subclass.
};

/// The chip, if the identity alone shows that the function is an NTB.
std::optional<Chip> find_chip(Identity identity);

/// For a function that has an NTB device, whatever its identity.
Chip chip_of_ntb_device(Identity identity);

}  // namespace porpoise::pci
