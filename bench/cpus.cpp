#include "bench/cpus.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "sisci/os/failure.hpp"

namespace porpoise::bench {
namespace {

Result<std::vector<int>> allowed_cpus() {
  cpu_set_t set{};
  if (::sched_getaffinity(0, sizeof set, &set) != 0) {
    return fail_errno(errno, "learn which CPUs this process may use");
  }
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(static_cast<std::size_t>(cpu), &set)) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

// The same text for all hardware threads of a core; empty if the kernel does not tell.
std::string core_of(int cpu) {
  std::string siblings;
  std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
      siblings;
  return siblings;
}

}  // namespace

Result<Cpus> choose_cpus(const std::vector<int>& wanted) {
  const std::vector<int> allowed = TRY(allowed_cpus());
  for (const int cpu : wanted) {
    if (!std::ranges::binary_search(allowed, cpu)) {
      return fail(Errc::invalid_argument, "this process may not run on CPU {}: choose from {}", cpu,
                  fmt::to_string(fmt::join(allowed, ", ")));
    }
  }
  if (!wanted.empty()) {
    return Cpus{.leader = wanted.front(), .follower = wanted.back()};
  }
  const std::string first_core = core_of(allowed.front());
  const auto apart =
      std::ranges::find_if(allowed, [&](int cpu) { return core_of(cpu) != first_core; });
  return Cpus{.leader = allowed.front(),
              .follower = apart == allowed.end() ? allowed.back() : *apart};
}

std::string cpus_text(Cpus cpus) {
  return cpus.shared() ? fmt::format("CPU {} alone", cpus.leader)
                       : fmt::format("CPUs {} and {}", cpus.leader, cpus.follower);
}

Result<> pin_to(int cpu) {
  cpu_set_t set{};
  CPU_SET(static_cast<std::size_t>(cpu), &set);
  if (::sched_setaffinity(0, sizeof set, &set) != 0) {
    return fail_errno(errno, "run on CPU {}", cpu);
  }
  return {};
}

}  // namespace porpoise::bench
