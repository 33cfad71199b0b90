// A tree of files like the part of sysfs that describes PCI functions and NTB devices.
#pragma once

#include <fmt/core.h>

#include <fstream>
#include <map>

#include "tests/rig/files.hpp"

namespace porpoise::test {

class FakeSysfs {
 public:
  using Path = std::filesystem::path;
  using Files = std::map<std::string, std::string>;

  FakeSysfs() { std::filesystem::create_directories(root() / "bus/pci/devices"); }

  [[nodiscard]] const Path& root() const { return root_.path(); }

  /// Each gets a line end.
  static void write(const Path& folder, const Files& files) {
    std::filesystem::create_directories(folder);
    for (const auto& [name, text] : files) {
      std::ofstream(folder / name, std::ios::binary) << text << '\n';
    }
  }

  static void bind(const Path& device, const std::string& driver) {
    std::filesystem::remove(device / "driver");
    std::filesystem::create_symlink(Path("../../drivers") / driver, device / "driver");
  }

  /// A function with a BAR0 of 64 KiB and a BAR2 of 8 GiB, and no driver.
  Path add_function(const std::string& address, unsigned vendor, unsigned device,
                    unsigned device_class = 0x0680) const {
    Path folder = root() / "bus/pci/devices" / address;
    write(folder, {{"vendor", fmt::format("{:#06x}", vendor)},
                   {"device", fmt::format("{:#06x}", device)},
                   {"class", fmt::format("{:#06x}00", device_class)},
                   {"numa_node", "-1"},
                   {"resource",
                    "0xfe000000 0xfe00ffff 0x40200\n0x0 0x0 0x0\n"
                    "0x4000000000 0x41ffffffff 0x14220c\n0x0 0x0 0x0\n"
                    "0x0 0x0 0x0\n0x0 0x0 0x0\n0x0 0x0 0x0"}});
    return folder;
  }

  Path add_ntb_device(const std::string& address) const {
    Path folder = root() / "bus/ntb/devices" / address;
    write(folder, {});
    return folder;
  }

  /// A Skylake NTB at its best, with both its drivers. Returns the function's folder.
  Path add_sound_card(const std::string& address) const {
    Path folder = add_function(address, 0x8086, 0x201c);
    write(folder, {{"numa_node", "1"},
                   {"current_link_speed", "8.0 GT/s PCIe"},
                   {"current_link_width", "16"},
                   {"max_link_speed", "8.0 GT/s PCIe"},
                   {"max_link_width", "16"},
                   {"aer_dev_correctable", "RxErr 2\nBadTLP 1\nTOTAL_ERR_COR 3"},
                   {"aer_dev_nonfatal", "DLP 0\nTOTAL_ERR_NONFATAL 0"},
                   {"aer_dev_fatal", "DLP 0\nTOTAL_ERR_FATAL 0"}});
    bind(folder, "ntb_hw_intel");
    bind(add_ntb_device(address), "porpoise_ntb");
    return folder;
  }

 private:
  TempDir root_;
};

}  // namespace porpoise::test
