// The NTB cards of this host, and what is wrong with them. Needs neither root nor a driver.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <porpoise/error.hpp>
#include <vector>

namespace porpoise::pci {

/// Our client of the kernel's NTB API.
inline constexpr std::string_view kClientDriver = "porpoise_ntb";

struct Chip {
  /// Such as "Intel gen3", "Switchtec", "virtual (emulated)" or "unknown".
  std::string family{};
  std::string name{};
  /// The PCI driver that should hold the function, and the module that makes an NTB device of it.
  /// Both are empty for an unknown chip.
  std::string driver{};
  std::string module{};
  bool emulated = false;
};

struct LinkRate {
  double gigatransfers = 0;  ///< A second, on each lane.
  unsigned lanes = 0;

  friend bool operator==(const LinkRate&, const LinkRate&) = default;
};

struct PcieLink {
  LinkRate trained{};  ///< All zero while the link is down.
  LinkRate capable{};
};

/// What Advanced Error Reporting has counted since boot.
struct ErrorCounts {
  std::uint64_t correctable = 0;
  std::uint64_t non_fatal = 0;
  std::uint64_t fatal = 0;
};

/// In bytes. Zero for one that is unused, or is the upper half of a 64-bit one.
using BarSizes = std::array<std::uint64_t, 6>;

/// One NTB-capable PCI function.
struct Card {
  std::string address{};  ///< Such as "0000:00:08.0".
  Chip chip{};
  std::uint16_t vendor_id = 0;
  std::uint16_t device_id = 0;
  std::optional<unsigned> numa_node{};
  BarSizes bar_sizes{};
  std::optional<PcieLink> link{};
  std::optional<ErrorCounts> errors{};
  /// What is bound to the PCI function, and to its NTB device. Empty for nothing.
  std::string hardware_driver{};
  std::string client_driver{};
  bool has_ntb_device = false;
  /// Why the ids or the BAR sizes could not be read. Usually empty.
  std::string read_failure{};
};

/// Every function that one of Linux's NTB drivers knows, or that has an NTB device, by address.
Result<std::vector<Card>> discover(const std::filesystem::path& sysfs = "/sys");

/// Each with its cure. None if the card is ready for Porpoise and at its best.
std::vector<std::string> problems_of(const Card& card);

/// One line, for a log.
std::string summary(const Card& card);

/// Such as "8 GT/s x16".
std::string rate_text(LinkRate rate);
/// Such as "BAR0 64 KiB, BAR2 1 GiB".
std::string bars_text(const BarSizes& sizes);

}  // namespace porpoise::pci
