// For our own programs only: in a user's, a higher limit could break select().
#pragma once

#include <sys/resource.h>

namespace porpoise::os {

/// Raises the soft limit to the hard one, and returns that.
inline rlim_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace porpoise::os
