// What stands behind an address vector.
#pragma once

#include <rdma/fabric.h>

#include <set>
#include <vector>

#include "provider/engine/wire.hpp"

namespace porpoise::provider {

class AddressTable {
 public:
  /// Takes the lowest free index.
  fi_addr_t insert(const Address& address);
  bool remove(fi_addr_t index);

  [[nodiscard]] const Address* at(fi_addr_t index) const noexcept {
    return index < entries_.size() && !free_.contains(index) ? &entries_[index] : nullptr;
  }

  /// The lowest index that holds it, or FI_ADDR_NOTAVAIL.
  [[nodiscard]] fi_addr_t find(const Address& address) const noexcept;

 private:
  std::vector<Address> entries_;
  std::set<fi_addr_t> free_;
  std::set<std::pair<Address, fi_addr_t>> by_address_;
};

}  // namespace porpoise::provider
