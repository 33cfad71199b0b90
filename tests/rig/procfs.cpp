#include "tests/rig/procfs.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <ctime>
#include <sstream>

#include "tests/rig/files.hpp"
#include "tests/rig/syscall.hpp"
#include "tests/rig/wait.hpp"

namespace porpoise::test {
namespace {

std::filesystem::path proc_dir(pid_t id) { return "/proc/" + std::to_string(id); }

}  // namespace

std::string status_field(pid_t id, const std::string& field) {
  std::istringstream lines(read_file(proc_dir(id) / "status"));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(field + ":")) {
      return line.substr(std::min(line.find_first_not_of(" \t", field.size() + 1), line.size()));
    }
  }
  return {};
}

std::vector<pid_t> threads_of(pid_t process) {
  std::vector<pid_t> threads;
  for (const auto& name : names_in(proc_dir(process) / "task")) {
    threads.push_back(std::stoi(name));
  }
  return threads;
}

std::size_t descriptor_count(pid_t process) { return names_in(proc_dir(process) / "fd").size(); }

std::size_t locked_bytes(pid_t process) { return std::stoul(status_field(process, "VmLck")) << 10; }

std::chrono::nanoseconds cpu_time(pid_t process) {
  clockid_t clock{};
  timespec used{};
  checked_code(::clock_getcpuclockid(process, &clock), "clock_getcpuclockid");
  checked(::clock_gettime(clock, &used), "clock_gettime");
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

long page_faults() {
  rusage usage{};
  checked(::getrusage(RUSAGE_THREAD, &usage), "getrusage");
  return usage.ru_minflt + usage.ru_majflt;
}

std::vector<int> allowed_cpus(pid_t thread) {
  cpu_set_t set;
  checked(::sched_getaffinity(thread, sizeof set, &set), "sched_getaffinity");
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) {
      cpus.push_back(static_cast<int>(cpu));
    }
  }
  return cpus;
}

void await_sleep(pid_t thread) {
  std::string state;
  const bool settled = eventually([&] {
    state = status_field(thread, "State");
    return state.empty() || state.starts_with('S');
  });
  if (!settled || state.empty()) {
    throw std::runtime_error("a call that should sleep " +
                             std::string(settled ? "returned" : "keeps running"));
  }
}

}  // namespace porpoise::test
