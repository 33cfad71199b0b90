// poll() and select(), over any mix of descriptors.
#pragma once

#include <sys/select.h>

#include <optional>
#include <span>

#include "supersockets/preload/socket.hpp"

namespace porpoise::sockets {

/// Holds what must be undone after a wait that went to the kernel alone.
class KernelPoll {
 public:
  KernelPoll() = default;
  KernelPoll(const KernelPoll&) = delete;
  KernelPoll& operator=(const KernelPoll&) = delete;
  ~KernelPoll() noexcept(false) {
    if (errands.capacity() != 0) {
      in_section([this] { errands = std::vector<KernelErrand>(); });
    }
  }

  std::vector<KernelErrand> errands;
};

/// These return a count or -errno, or nothing if the call is the kernel's.
std::optional<long> serve_poll(std::span<pollfd> entries, Duration timeout, const sigset_t* mask,
                               KernelPoll& kernel_poll);

struct SelectSets {
  int count;
  std::array<fd_set*, 3> sets;  ///< For reading, writing and exceptions.
};
std::optional<long> serve_select(const SelectSets& sets, Duration timeout, const sigset_t* mask,
                                 KernelPoll& kernel_poll);

}  // namespace porpoise::sockets
