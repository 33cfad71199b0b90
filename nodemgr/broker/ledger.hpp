// A node's counters and its switch, in a file that outlives its manager.
#pragma once

#include <array>
#include <filesystem>

#include "sisci/os/region.hpp"

namespace porpoise::sockets {

class Ledger {
 public:
  struct Entries {
    std::uint64_t version;
    std::uint64_t is_off;
    std::uint64_t fabric_bytes;
    std::uint64_t replayed_bytes;
    std::uint64_t promotions;
    std::uint64_t resets;
    std::array<std::uint64_t, 256> demotions;  ///< By Reason.
    std::uint64_t datagrams;
    std::uint64_t dropped_datagrams;
    std::uint64_t resent_datagrams;
    std::uint64_t lost_datagrams;
  };

  static Result<Ledger> open(const std::filesystem::path& file);

  Entries* operator->() const noexcept { return reinterpret_cast<Entries*>(region_.data()); }

 private:
  explicit Ledger(os::Region region) : region_(std::move(region)) {}

  os::Region region_;
};

}  // namespace porpoise::sockets
