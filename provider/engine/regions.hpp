// A domain's registered memory, and the check of each remote access to it.
#pragma once

#include <unordered_map>

#include "provider/engine/completions.hpp"

namespace porpoise::provider {

struct Region {
  Bytes memory;
  std::uint64_t first_address = 0;  ///< What peers call its first byte.
  std::uint64_t access = 0;         ///< FI_REMOTE_READ and FI_REMOTE_WRITE.
  Tally* writes = nullptr;
};

/// What a peer wants to read or write.
struct Extent {
  std::uint64_t key = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
};

class Regions {
 public:
  /// Good until the next erase().
  struct Grant {
    Refusal refusal = Refusal::none;
    std::byte* start = nullptr;
    Tally* writes = nullptr;
  };

  /// Null if the key is taken.
  Region* insert(std::uint64_t key, const Region& region) {
    const auto [place, is_new] = regions_.emplace(key, region);
    return is_new ? &place->second : nullptr;
  }

  void erase(std::uint64_t key) noexcept { regions_.erase(key); }

  /// `access` is one of the two flags, or zero if the endpoint allows none.
  [[nodiscard]] Grant check(const Extent& extent, std::uint64_t access) const noexcept {
    const auto found = regions_.find(extent.key);
    if (found == regions_.end()) {
      return {Refusal::unknown_key};
    }
    const Region& region = found->second;
    if ((region.access & access) == 0) {
      return {Refusal::forbidden};
    }
    // An address below the first wraps around, and so is out of range too.
    const std::uint64_t offset = extent.address - region.first_address;
    if (offset > region.memory.size() || extent.size > region.memory.size() - offset) {
      return {Refusal::out_of_range};
    }
    return {Refusal::none, region.memory.data() + offset, region.writes};
  }

 private:
  std::unordered_map<std::uint64_t, Region> regions_;
};

}  // namespace porpoise::provider
