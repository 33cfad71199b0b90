#include "provider/engine/address_table.hpp"

namespace porpoise::provider {

fi_addr_t AddressTable::insert(const Address& address) {
  fi_addr_t index = entries_.size();
  if (free_.empty()) {
    entries_.push_back(address);
  } else {
    index = free_.extract(free_.begin()).value();
    entries_[index] = address;
  }
  by_address_.emplace(address, index);
  return index;
}

bool AddressTable::remove(fi_addr_t index) {
  if (at(index) == nullptr) {
    return false;
  }
  free_.insert(index);
  by_address_.erase({entries_[index], index});
  return true;
}

[[gnu::noinline]] fi_addr_t AddressTable::find(const Address& address) const noexcept {
  const auto found = by_address_.lower_bound({address, 0});
  return found != by_address_.end() && found->first == address ? found->second : FI_ADDR_NOTAVAIL;
}

}  // namespace porpoise::provider
