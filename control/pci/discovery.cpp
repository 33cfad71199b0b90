#include "control/pci/discovery.hpp"

#include <algorithm>
#include <charconv>
#include <climits>

#include "control/pci/bus.hpp"
#include "control/pci/sysfs.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::pci {
namespace {

namespace fs = std::filesystem;

// Zero lanes are a link that is down, whose speed means nothing.
std::optional<LinkRate> checked_rate(double gigatransfers, std::optional<std::uint64_t> lanes) {
  constexpr std::uint64_t kMostLanes = 32;
  if (lanes == 0U) {
    return LinkRate{};
  }
  if (!lanes || *lanes > kMostLanes || !(gigatransfers > 0)) {
    return std::nullopt;
  }
  return LinkRate{gigatransfers, static_cast<unsigned>(*lanes)};
}

// A function inside the root complex has the capability, but no link.
std::optional<PcieLink> checked_link(std::optional<LinkRate> trained,
                                     std::optional<LinkRate> capable) {
  if (!trained || !capable || capable->lanes == 0) {
    return std::nullopt;
  }
  return PcieLink{*trained, *capable};
}

// A speed reads like "8.0 GT/s PCIe", or "Unknown".
std::optional<LinkRate> rate_in_files(const fs::path& device, const std::string& which) {
  const std::string line = read_line(device / (which + "_link_speed"));
  const std::string_view text = line;
  double speed = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), speed);
  const bool has_unit = std::string_view(parsed.ptr, text.end()).starts_with(" GT/s");
  return checked_rate(has_unit ? speed : 0, read_number(device / (which + "_link_width")));
}

// Both registers have a speed's code in bits 0 to 3, and the lanes in bits 4 to 9.
std::optional<LinkRate> rate_in_register(std::uint32_t bits) {
  constexpr std::array<double, 16> kSpeeds = {0, 2.5, 5, 8, 16, 32, 64};
  return checked_rate(kSpeeds.at(bits & 0xf), bits >> 4 & 0x3f);
}

std::optional<PcieLink> read_pcie_link(const Bus& bus, Address address, const fs::path& device) {
  if (auto link = checked_link(rate_in_files(device, "current"), rate_in_files(device, "max"))) {
    return link;
  }
  const auto registers = bus.link_registers(address);
  if (!registers) {
    return std::nullopt;
  }
  return checked_link(rate_in_register(registers->status),
                      rate_in_register(registers->capabilities));
}

std::optional<ErrorCounts> read_error_counts(const fs::path& device) {
  const auto correctable = read_keyed_number(device / "aer_dev_correctable", "TOTAL_ERR_COR");
  const auto non_fatal = read_keyed_number(device / "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL");
  const auto fatal = read_keyed_number(device / "aer_dev_fatal", "TOTAL_ERR_FATAL");
  if (!correctable || !non_fatal || !fatal) {
    return std::nullopt;
  }
  return ErrorCounts{*correctable, *non_fatal, *fatal};
}

// The file holds -1 on a host with one node.
std::optional<unsigned> read_numa_node(const fs::path& device) {
  const auto node = read_number(device / "numa_node");
  return node && *node <= INT_MAX ? std::optional(static_cast<unsigned>(*node)) : std::nullopt;
}

std::optional<Card> examine(const Bus& bus, Address address, const fs::path& sysfs) {
  const fs::path device = sysfs / "bus/pci/devices" / address.text();
  const fs::path ntb_device = ntb_device_folder(sysfs, address.text());
  std::error_code ignored;
  const bool has_ntb_device = fs::exists(ntb_device, ignored);
  const Result<Identity> found = bus.identity(address);
  const Identity identity = found.value_or(Identity{});
  const auto chip = has_ntb_device ? chip_of_ntb_device(identity) : find_chip(identity);
  if (!chip) {
    return std::nullopt;
  }
  const auto bar_sizes = found.and_then([&](Identity) { return bus.bar_sizes(address); });
  return Card{.address = address.text(),
              .chip = *chip,
              .vendor_id = identity.vendor,
              .device_id = identity.device,
              .numa_node = read_numa_node(device),
              .bar_sizes = bar_sizes.value_or(BarSizes{}),
              .link = read_pcie_link(bus, address, device),
              .errors = read_error_counts(device),
              .hardware_driver = driver_of(device),
              .client_driver = driver_of(ntb_device),
              .has_ntb_device = has_ntb_device,
              .read_failure = bar_sizes ? "" : bar_sizes.error().message()};
}

}  // namespace

Result<std::vector<Card>> discover(const fs::path& sysfs) {
  if (std::error_code ignored; !fs::is_directory(sysfs / "bus", ignored)) {
    return fail(Errc::not_found, "cannot look for NTB cards: there is no {}; mount sysfs on {}",
                (sysfs / "bus").native(), sysfs.native());
  }
  const std::vector<std::string> names = TRY(list_folder(sysfs / "bus/pci/devices"));
  std::vector<Address> addresses;
  for (const std::string& name : names) {
    if (const auto address = Address::parse(name)) {
      addresses.push_back(*address);
    }
  }
  std::sort(addresses.begin(), addresses.end());
  const Bus bus = TRY(Bus::open(sysfs / "bus/pci"));
  std::vector<Card> cards;
  for (const Address address : addresses) {
    if (auto card = examine(bus, address, sysfs)) {
      cards.push_back(std::move(*card));
    }
  }
  return cards;
}

}  // namespace porpoise::pci
