// What the library and the node managers of the shm fabric share.
//
// A connection is a Unix socket between two programs, called its tether. Each end's manager sends
// one Exposure down it before handing it over; after that it carries the programs' notices.
#pragma once

#include <atomic>

#include "sisci/os/region.hpp"

namespace porpoise::fabric::shm {

constexpr std::string_view kName = "shm";

/// The memory, if any, that one end shows the other.
struct Exposure {
  os::Memory memory{};
  Access access = Access::none;
  auto fields() { return std::tie(memory, access); }
};

/// An adapter's details for programs.
struct Details {
  os::Memory link_table{};
  auto fields() { return std::tie(link_table); }
};

/// One count of link changes for each node of a fabric, odd while its link is down.
/// Only a node's own manager writes its count.
class LinkTable {
 public:
  static constexpr std::size_t kBytes = std::size_t{64} << 10;

  explicit LinkTable(os::Region region) noexcept : region_(std::move(region)) {}

  [[nodiscard]] std::uint32_t changes(NodeId node) const noexcept { return count(node).load(); }
  [[nodiscard]] bool is_up(NodeId node) const noexcept { return changes(node) % 2 == 0; }
  void flip(NodeId node) const noexcept { count(node).fetch_add(1); }

 private:
  [[nodiscard]] std::atomic_ref<std::uint32_t> count(NodeId node) const noexcept {
    auto* counts = reinterpret_cast<std::uint32_t*>(region_.data());
    return std::atomic_ref(counts[static_cast<std::size_t>(node) / 4]);
  }

  os::Region region_;
};

}  // namespace porpoise::fabric::shm
