// Calls that take seconds if the far host is dead, made where nobody waits for them.
#pragma once

#include <optional>

#include "sisci/os/thread.hpp"

namespace porpoise::accel::detail {

/// Nothing if there is no thread to be had. `work` has then run on this one.
inline std::optional<os::Thread> run_aside(const std::function<void()>& work) {
  auto thread = os::cpu_set_of({}).and_then(
      [&](const cpu_set_t& cpus) { return os::Thread::start("porpoise-accel", cpus, work); });
  if (!thread) {
    work();
    return std::nullopt;
  }
  return std::move(*thread);
}

inline void run_in_background(const std::function<void()>& work) {
  if (std::optional<os::Thread> thread = run_aside(work)) {
    thread->detach();
  }
}

}  // namespace porpoise::accel::detail
