// What a test may need of the machine and the build.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

/// Skips the test aloud unless `condition` holds. In CI, where nothing may go untested, it fails.
#define NEEDS(condition, what)                    \
  if (!(condition)) {                             \
    if (::porpoise::test::in_ci()) {              \
      FAIL() << "CI must provide " << (what);     \
    }                                             \
    GTEST_SKIP() << "this test needs " << (what); \
  }                                               \
  static_assert(true)

#define NEEDS_ROOT() NEEDS(::geteuid() == 0, "root")

#if defined(__SANITIZE_ADDRESS__) || defined(_GLIBCXX_TSAN)
#define PORPOISE_SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define PORPOISE_SANITIZED 1
#endif
#endif

namespace porpoise::test {

#ifdef PORPOISE_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline bool in_ci() {
  const char* value = ::secure_getenv("CI");
  return value != nullptr && std::string_view(value) == "true";
}

}  // namespace porpoise::test
