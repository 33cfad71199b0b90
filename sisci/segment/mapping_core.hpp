// What stands behind Mapping.
#pragma once

#include <porpoise/mapping.hpp>

#include "sisci/os/region.hpp"

namespace porpoise::detail {

class RemoteMemory;

class MappingCore {
 public:
  explicit MappingCore(os::Region region, std::shared_ptr<RemoteMemory> remote = nullptr)
      : region_(std::move(region)), remote_(std::move(remote)) {}

  [[nodiscard]] const os::Region& region() const noexcept { return region_; }
  void store_barrier() const noexcept;

 private:
  os::Region region_;
  std::shared_ptr<RemoteMemory> remote_;  // Null for a local segment.
};

/// Checks `options` against `what`, a segment of `size` bytes.
Result<os::MapRequest> plan_mapping(const MapOptions& options, std::size_t size,
                                    os::Residency residency, std::string_view what);

}  // namespace porpoise::detail
