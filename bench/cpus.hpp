// Which CPUs the two sides run on.
#pragma once

#include <porpoise/error.hpp>
#include <vector>

namespace porpoise::bench {

struct Cpus {
  int leader = 0;
  int follower = 0;

  [[nodiscard]] bool shared() const { return leader == follower; }
};

/// The first and last of `wanted`, if this process may use them. With none wanted, two allowed
/// CPUs, on different cores where there is a choice; or the only one.
Result<Cpus> choose_cpus(const std::vector<int>& wanted = {});

/// Such as "CPUs 0 and 1".
std::string cpus_text(Cpus cpus);

/// Confines the calling thread, and those that it starts later.
Result<> pin_to(int cpu);

}  // namespace porpoise::bench
