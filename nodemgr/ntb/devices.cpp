#include "nodemgr/ntb/devices.hpp"

#include <algorithm>

#include "control/log.hpp"
#include "control/pci/discovery.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::nodemgr::ntb {
namespace {

/// As the kernel writes it: in lower case, and with the domain that lspci leaves out.
std::string full_address(std::string_view address) {
  return (std::ranges::count(address, ':') == 1 ? "0000:" : "") + lower_case(address);
}

/// Lines to follow an error. With an `address`, only about that card.
std::string findings(const std::string& address = {}) {
  const auto cards = pci::discover();
  if (!cards) {
    return fmt::format("\n  {}", cards.error().message());
  }
  std::string text;
  for (const pci::Card& card : *cards) {
    if (address.empty() || card.address == address) {
      text += "\n  " + pci::summary(card);
      for (const std::string& problem : pci::problems_of(card)) {
        text += "\n    " + problem;
      }
    }
  }
  return text.empty() ? "\n  No such card was found; `porpoise adapters` lists them." : text;
}

void log_cards() {
  for (const pci::Card& card : pci::discover().value_or(std::vector<pci::Card>())) {
    log_info(pci::summary(card));
    for (const std::string& problem : pci::problems_of(card)) {
      log_warning(problem);
    }
  }
}

std::map<std::string, Slot> bound_devices(const Driver& driver) {
  std::map<std::string, Slot> slots;
  for (std::uint32_t slot = 0; slot < PORPOISE_MAX_ADAPTERS; ++slot) {
    if (const auto info = driver.adapter(Slot{slot}); info && info->peers != 0) {
      slots[info->name] = Slot{slot};
    }
  }
  return slots;
}

std::vector<Slots> deal(const std::map<std::string, Slot>& bound, unsigned fabrics) {
  const std::size_t share = fabrics == 0 ? 1 : (bound.size() + fabrics - 1) / fabrics;
  std::vector<Slots> adapters;
  for (const auto& [address, slot] : bound) {
    if (adapters.empty() || adapters.back().size() == share) {
      adapters.emplace_back();
    }
    adapters.back().push_back(slot);
  }
  return adapters;
}

Failure not_bound(const Driver& driver, const std::string& address) {
  const auto pool = driver.pool();
  const bool lacks_pool = pool && pool->size == 0 && pool->advice[0] != 0;
  return fail(Errc::no_such_adapter, "porpoise_ntb is not bound to {}: {}{}",
              address.empty() ? "any NTB device" : address,
              lacks_pool ? pool->advice : "see below, and the kernel log", findings(address));
}

}  // namespace

Result<std::unique_ptr<Driver>> claim_driver(os::EventLoop& loop, NodeId node) {
  auto driver = Driver::claim(loop, node);
  if (!driver && driver.error().code() == Errc::not_found) {
    return fail(Errc::not_found, "{}{}", driver.error().message(), findings());
  }
  return driver;
}

Result<std::vector<Slots>> choose_devices(const Driver& driver,
                                          const std::vector<std::vector<std::string>>& wanted,
                                          unsigned fabrics) {
  const std::map<std::string, Slot> bound = bound_devices(driver);
  std::vector<Slots> adapters = wanted.empty() ? deal(bound, fabrics) : std::vector<Slots>();
  std::set<Slot> taken;
  for (const std::vector<std::string>& cards : wanted) {
    adapters.emplace_back();
    for (const std::string& given : cards) {
      const auto found = bound.find(full_address(given));
      if (found == bound.end()) {
        return not_bound(driver, full_address(given));
      }
      if (!taken.insert(found->second).second) {
        return fail(Errc::invalid_argument, "the card {} is named twice", found->first);
      }
      adapters.back().push_back(found->second);
    }
  }
  if (adapters.empty()) {
    return not_bound(driver, {});
  }
  log_cards();
  return adapters;
}

}  // namespace porpoise::nodemgr::ntb
