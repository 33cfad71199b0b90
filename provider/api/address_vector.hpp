// An address vector. FI_AV_MAP gives the same indexes as FI_AV_TABLE.
#pragma once

#include "provider/api/domain.hpp"

namespace porpoise::provider {

/// Copies as much of `address` as fits in `*size` bytes, and sets that to its whole size.
bool copy_address(const Address& address, void* buffer, std::size_t* size) noexcept;

class AddressVector : public Object<AddressVector, fid_av> {
 public:
  static constexpr std::size_t kClass = FI_CLASS_AV;

  AddressVector(Domain& domain, void* context);

  static int open(fid_domain* domain, fi_av_attr* attributes, fid_av** vector,
                  void* context) noexcept;

  [[nodiscard]] Domain& domain() const noexcept { return *domain_; }
  [[nodiscard]] const AddressTable& table() const noexcept { return table_; }

 private:
  int insert(const void* addresses, std::size_t count, fi_addr_t* indexes, std::uint64_t flags,
             void* context);
  int remove(fi_addr_t* indexes, std::size_t count, std::uint64_t flags);
  int look_up(fi_addr_t index, void* address, std::size_t* size);

  Domain::Use domain_;
  AddressTable table_;
};

}  // namespace porpoise::provider
