// A registered range of the program's memory. It is neither pinned nor mapped by anyone else.
#pragma once

#include "provider/api/counter.hpp"

namespace porpoise::provider {

class MemoryRegion : public Object<MemoryRegion, fid_mr> {
 public:
  static constexpr std::size_t kClass = FI_CLASS_MR;

  MemoryRegion(Domain& domain, void* context) noexcept : Object(context), domain_(domain) {}

  /// For a domain.
  static fi_ops_mr& registration_table() noexcept;
  static int open(Domain& domain, const fi_mr_attr& attributes, std::uint64_t flags,
                  fid_mr** region);
  static int bind_to(MemoryRegion& self, struct fid* other, std::uint64_t flags);
  static int control_of(MemoryRegion& self, int command, void* argument);

  ~MemoryRegion();

 private:
  Domain::Use domain_;
  Region* region_ = nullptr;  // Null if peers have no access, and so it needs no key.
  std::optional<Counter::Use> writes_;
};

}  // namespace porpoise::provider
