// A card, and what is wrong with it, in words.
#include "control/pci/discovery.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::pci {
namespace {

// Each of these is empty if all is well.

std::string reading_problem(const Card& card) {
  if (card.read_failure.empty()) {
    return "";
  }
  return fmt::format("cannot be read in full ({}); if it is still there, see `dmesg`",
                     card.read_failure);
}

std::string hardware_driver_problem(const Card& card) {
  const Chip& chip = card.chip;
  if (card.has_ntb_device) {
    return "";
  }
  const std::string load = fmt::format(
      "`modprobe {}` (Debian's kernels ship no NTB drivers: build it from the kernel's source)",
      chip.module);
  if (card.hardware_driver.empty()) {
    return fmt::format("has no hardware driver; run {}, and see `dmesg` if it does not bind", load);
  }
  if (card.hardware_driver != chip.driver) {
    return fmt::format(
        "is held by the driver {0}; free it with `echo {1} > /sys/bus/pci/drivers/{0}/unbind`, "
        "clear any driver_override, then run `modprobe {2}` and `echo {1} > "
        "/sys/bus/pci/drivers_probe`",
        card.hardware_driver, card.address, chip.module);
  }
  if (chip.driver != chip.module) {
    return fmt::format("has the driver {}, but no NTB device; run {}", chip.driver, load);
  }
  return fmt::format("has the driver {}, which made no NTB device of it; see `dmesg` for why",
                     chip.driver);
}

std::string client_problem(const Card& card) {
  if (!card.has_ntb_device || card.client_driver == kClientDriver) {
    return "";
  }
  if (card.client_driver.empty()) {
    return fmt::format("has no NTB client; run `modprobe {}`, and see `dmesg` if it does not bind",
                       kClientDriver);
  }
  return fmt::format(
      "is held by the NTB client {0}; free it with `echo {1} > /sys/bus/ntb/drivers/{0}/unbind`, "
      "then run `modprobe {2}` and `echo {1} > /sys/bus/ntb/drivers/{2}/bind`",
      card.client_driver, card.address, kClientDriver);
}

std::string training_problem(const Card& card) {
  if (!card.link) {
    return "";
  }
  const auto [trained, capable] = *card.link;
  if (trained.lanes == 0) {
    return "has no PCIe link; check the cable, and that the other host is on";
  }
  if (trained.lanes >= capable.lanes && trained.gigatransfers >= capable.gigatransfers) {
    return "";
  }
  return fmt::format(
      "trained its PCIe link at {}, though it can do {}; check that the slot, the cable and the "
      "firmware's settings allow that {}",
      rate_text(trained), rate_text(capable), trained.lanes < capable.lanes ? "width" : "speed");
}

std::string error_problem(const Card& card) {
  if (!card.errors || (card.errors->non_fatal == 0 && card.errors->fatal == 0)) {
    return "";
  }
  return fmt::format(
      "has had uncorrectable PCIe errors since boot ({} non-fatal, {} fatal); see `dmesg` for "
      "their kinds, and reseat the card and the cable",
      card.errors->non_fatal, card.errors->fatal);
}

}  // namespace

std::vector<std::string> problems_of(const Card& card) {
  std::vector<std::string> problems;
  for (const auto check : {reading_problem, hardware_driver_problem, client_problem,
                           training_problem, error_problem}) {
    if (const std::string problem = check(card); !problem.empty()) {
      problems.push_back(fmt::format("{} {}", card.address, problem));
    }
  }
  return problems;
}

std::string summary(const Card& card) {
  std::string text =
      fmt::format("{}: {} {} [{:04x}:{:04x}]; {}", card.address, card.chip.family, card.chip.name,
                  card.vendor_id, card.device_id, bars_text(card.bar_sizes));
  if (card.numa_node) {
    text += fmt::format("; NUMA node {}", *card.numa_node);
  }
  if (card.link) {
    text += fmt::format("; link {} of {}", rate_text(card.link->trained),
                        rate_text(card.link->capable));
  }
  const auto or_none = [](const std::string& name) { return name.empty() ? "none" : name; };
  return text + fmt::format("; driver {}, client {}", or_none(card.hardware_driver),
                            or_none(card.client_driver));
}

std::string rate_text(LinkRate rate) {
  return rate.lanes == 0 ? "down" : fmt::format("{:g} GT/s x{}", rate.gigatransfers, rate.lanes);
}

std::string bars_text(const BarSizes& sizes) {
  std::string text;
  for (std::size_t bar = 0; bar < sizes.size(); ++bar) {
    if (sizes.at(bar) != 0) {
      text += fmt::format("{}BAR{} {}", text.empty() ? "" : ", ", bar, size_text(sizes.at(bar)));
    }
  }
  return text.empty() ? "no BARs" : text;
}

}  // namespace porpoise::pci
