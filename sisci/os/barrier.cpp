#include "sisci/os/barrier.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace porpoise::os {
namespace {

bool membarrier(membarrier_cmd command) noexcept {
  return ::syscall(SYS_membarrier, command, 0, 0) == 0;
}

void barrier_by(membarrier_cmd command) noexcept {
  if (!membarrier(command)) {
    // A seccomp filter forbids it. No CPU keeps a store to itself for anything like this long.
    store_load_fence();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void prepare_process_barrier() noexcept { membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED); }

void process_barrier() noexcept { barrier_by(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

bool join_host_barrier() noexcept { return membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED); }

void host_barrier() noexcept { barrier_by(MEMBARRIER_CMD_GLOBAL_EXPEDITED); }

}  // namespace porpoise::os
