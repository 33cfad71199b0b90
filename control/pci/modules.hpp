// The kernel modules that this host's cards need. Needs no libpci, so the installer has it too.
#pragma once

#include "control/pci/discovery.hpp"

namespace porpoise::pci {

/// Whether or not a driver holds them.
std::vector<Chip> present_chips(const std::filesystem::path& sysfs = "/sys");

bool is_loaded(std::string_view module);

/// `refused` if the kernel does not trust its signature.
Result<> load_module(std::string_view module);

/// Whether the kernel would take the file of a module that is loaded already.
Result<> check_signature(std::string_view module);

/// `id_in_use` if something holds it. A module that is not loaded is no error.
Result<> unload_module(std::string_view module);

/// The chips' hardware drivers, and then ours.
Result<> load_drivers(const std::vector<Chip>& chips);

}  // namespace porpoise::pci
