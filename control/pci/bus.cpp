#include "control/pci/bus.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <sstream>

#include "sisci/os/failure.hpp"

extern "C" {
#include <pci/pci.h>
}

namespace porpoise::pci {
namespace {

// libpci's handler must not return, and its own exits the process. This one unwinds to guarded().
[[gnu::noreturn, gnu::format(printf, 1, 2)]] void throw_libpci_error(char* format, ...) {
  std::array<char, 512> text{};
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  throw Exception(Error(Errc::system, text.data()));
}

void ignore_libpci_warning(char* /*format*/, ...) {}

template <class Work>
auto guarded(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const Exception& exception) {
    return fail(exception.code(), "{}", exception.what());
  }
}

// One function at a time: a scan of the bus would give up on all for the sake of one.
template <class T, class Read>
Result<T> read_function(pci_access* access, Address address, int fields, const Read& read) {
  return guarded([&]() -> Result<T> {
    const std::unique_ptr<pci_dev, void (*)(pci_dev*)> device(
        ::pci_get_dev(access, static_cast<int>(address.domain), static_cast<int>(address.bus),
                      static_cast<int>(address.slot), static_cast<int>(address.function)),
        ::pci_free_dev);
    ::pci_fill_info(device.get(), fields);
    return read(*device);
  });
}

}  // namespace

std::optional<Address> Address::parse(const std::string& text) {
  Address address;
  char separator = 0;
  std::istringstream(text) >> std::hex >> address.domain >> separator >> address.bus >> separator >>
      address.slot >> separator >> address.function;
  const bool fits = address.domain <= INT32_MAX && address.bus <= 0xff && address.slot <= 0x1f &&
                    address.function <= 7;
  return fits && address.text() == text ? std::optional(address) : std::nullopt;
}

std::string Address::text() const {
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, slot, function);
}

Result<Bus> Bus::open(const std::filesystem::path& folder) {
  return guarded([&]() -> Result<Bus> {
    Handle access(::pci_alloc(), ::pci_cleanup);
    access->method = PCI_ACCESS_SYS_BUS_PCI;
    access->error = throw_libpci_error;
    access->warning = ignore_libpci_warning;
    std::string parameter = "sysfs.path";
    std::string value = folder;
    if (::pci_set_param(access.get(), parameter.data(), value.data()) != 0) {
      return fail(Errc::not_supported, "this libpci cannot read sysfs; install Debian's libpci3");
    }
    ::pci_init(access.get());
    return Bus(std::move(access));
  });
}

Result<Identity> Bus::identity(Address address) const {
  const auto read = [](const pci_dev& device) {
    return Identity{device.vendor_id, device.device_id, device.device_class};
  };
  return read_function<Identity>(access_.get(), address, PCI_FILL_IDENT | PCI_FILL_CLASS, read);
}

Result<BarSizes> Bus::bar_sizes(Address address) const {
  const auto read = [](const pci_dev& device) {
    BarSizes sizes{};
    std::ranges::copy(device.size, sizes.begin());
    return sizes;
  };
  return read_function<BarSizes>(access_.get(), address, PCI_FILL_SIZES, read);
}

Result<LinkRegisters> Bus::link_registers(Address address) const {
  const auto read = [](pci_dev& device) -> Result<LinkRegisters> {
    const pci_cap* express = ::pci_find_cap(&device, PCI_CAP_ID_EXP, PCI_CAP_NORMAL);
    if (express == nullptr) {
      return fail(Errc::not_found, "no PCI Express capability can be read");
    }
    const auto base = static_cast<int>(express->addr);
    return LinkRegisters{::pci_read_long(&device, base + PCI_EXP_LNKCAP),
                         ::pci_read_word(&device, base + PCI_EXP_LNKSTA)};
  };
  return read_function<LinkRegisters>(access_.get(), address, PCI_FILL_CAPS, read);
}

}  // namespace porpoise::pci
