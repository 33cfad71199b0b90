// What an eth adapter shares with its node's programs.
#pragma once

#include <filesystem>

#include "sisci/fabric/eth/wire.hpp"
#include "sisci/local/messages.hpp"

namespace porpoise::nodemgr::eth {

class SharedPages {
 public:
  static Result<SharedPages> open(const std::filesystem::path& peers_dir, local::Far self);

  [[nodiscard]] Result<fabric::eth::Standings> map_standings() const;
  [[nodiscard]] fabric::eth::Counters& counters() const noexcept {
    return *reinterpret_cast<fabric::eth::Counters*>(counters_.data());
  }

  /// Leaves out what it has no descriptor for.
  void add_to(fabric::eth::Details& details) const;
  void add_to(local::AdapterStatus& status) const;

 private:
  SharedPages(std::filesystem::path file, os::Memory standings, os::Memory counters,
              os::Region mapped_counters)
      : file_(std::move(file)),
        standings_for_programs_(std::move(standings)),
        counters_for_programs_(std::move(counters)),
        counters_(std::move(mapped_counters)) {}

  std::filesystem::path file_;
  os::Memory standings_for_programs_;
  os::Memory counters_for_programs_;
  os::Region counters_;
};

}  // namespace porpoise::nodemgr::eth
