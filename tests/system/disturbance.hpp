// Detectors for the three things that a real-time thread must not do. Linking them replaces malloc.
#pragma once

#include <functional>
#include <vector>

namespace porpoise::test {

struct Disturbances {
  long page_faults = 0;
  long allocations = 0;
  std::vector<int> system_calls{};  ///< By number.
};

/// Runs `warm_up` and then `work` on a new thread, and says what that thread did in `work`.
/// The program's code and the thread's stack are paged in first, as a real-time program's would be.
/// It cannot count allocations in a sanitizer build.
Disturbances disturbances_of(const std::function<void()>& warm_up,
                             const std::function<void()>& work);

}  // namespace porpoise::test
