// What the kernel says about a process or thread.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

namespace porpoise::test {

/// A line of /proc/ID/status, such as "SigBlk". Empty if the process or thread is gone.
std::string status_field(pid_t id, const std::string& field);

std::vector<pid_t> threads_of(pid_t process);
std::size_t descriptor_count(pid_t process);
std::size_t locked_bytes(pid_t process);
/// The CPU time that all threads of `process` have used.
std::chrono::nanoseconds cpu_time(pid_t process);
/// How many page faults the calling thread has taken.
long page_faults();
/// The CPUs that a thread may run on; by default the caller.
std::vector<int> allowed_cpus(pid_t thread = 0);

/// Returns once `thread` sleeps in the kernel. Throws if it ends instead, or never does.
void await_sleep(pid_t thread);

}  // namespace porpoise::test
