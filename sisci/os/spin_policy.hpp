// How long a waiting thread stays awake.
#pragma once

#include "sisci/os/doorbell.hpp"

namespace porpoise::os {

struct SpinPolicy {
  Clock::duration max_spin{};
  bool spin_only = false;
};

}  // namespace porpoise::os
