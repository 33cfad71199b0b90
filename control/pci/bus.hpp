// libpci, with its errors as values.
#pragma once

#include <memory>

#include "control/pci/chips.hpp"

struct pci_access;

namespace porpoise::pci {

struct Address {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned slot = 0;
  unsigned function = 0;

  /// Takes only what text() would give.
  static std::optional<Address> parse(const std::string& text);
  [[nodiscard]] std::string text() const;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison that the compiler writes.
  friend auto operator<=>(const Address&, const Address&) = default;
};

/// The link registers of the PCI Express capability.
struct LinkRegisters {
  std::uint32_t capabilities = 0;
  std::uint16_t status = 0;
};

class Bus {
 public:
  /// `folder` is sysfs's bus/pci.
  static Result<Bus> open(const std::filesystem::path& folder);

  [[nodiscard]] Result<Identity> identity(Address address) const;
  [[nodiscard]] Result<BarSizes> bar_sizes(Address address) const;
  /// Fails without the capability, and without root, who alone may read that far.
  [[nodiscard]] Result<LinkRegisters> link_registers(Address address) const;

 private:
  using Handle = std::unique_ptr<pci_access, void (*)(pci_access*)>;

  explicit Bus(Handle access) : access_(std::move(access)) {}

  Handle access_;
};

}  // namespace porpoise::pci
