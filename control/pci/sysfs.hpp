// Reading sysfs, in which any file may be missing, or vanish with its device.
#pragma once

#include <filesystem>
#include <optional>
#include <porpoise/error.hpp>
#include <vector>

namespace porpoise::pci {

/// A file's first line, trimmed and fit for a terminal. Empty if it cannot be read.
std::string read_line(const std::filesystem::path& file);

/// A decimal number and nothing else.
std::optional<std::uint64_t> read_number(const std::filesystem::path& file);

/// The number on the line that starts with `key`.
std::optional<std::uint64_t> read_keyed_number(const std::filesystem::path& file,
                                               std::string_view key);

/// The driver that is bound to a device. Empty for none.
std::string driver_of(const std::filesystem::path& device);

/// The entries of a folder, in no order. None if it does not exist.
Result<std::vector<std::string>> list_folder(const std::filesystem::path& folder);

/// The folder of the NTB device that the PCI function at `address` has, or would have.
std::filesystem::path ntb_device_folder(const std::filesystem::path& sysfs,
                                        const std::string& address);

}  // namespace porpoise::pci
