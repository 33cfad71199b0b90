#include "supersockets/preload/lock.hpp"

#include <poll.h>
#include <sched.h>

#include <porpoise/copy.hpp>

namespace porpoise::sockets {

void Lock::wait() noexcept {
  constexpr int kSpins = 200;
  constexpr int kYields = 20;
  // A holder of lower real-time priority runs only while we sleep.
  constexpr timespec kNap{.tv_sec = 0, .tv_nsec = 50'000};
  for (int round = 0; held_.load(std::memory_order_relaxed) || !try_lock();) {
    if (round < kSpins) {
      spin_pause();
    } else if (round < kSpins + kYields) {
      ::sched_yield();
    } else {
      ::ppoll(nullptr, 0, &kNap, nullptr);
      continue;
    }
    ++round;
  }
}

}  // namespace porpoise::sockets
