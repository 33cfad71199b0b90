#include "sisci/copy/copier.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <porpoise/copy.hpp>

namespace porpoise {
namespace copier {
namespace {

struct Plan {
  Kernel kernel;
  std::size_t libc_from;       // Cached copies this long are left to memcpy.
  std::size_t streaming_from;  // Transfers this long go around the cache.
};

Plan make_plan() noexcept {
  constexpr long kMebibyte = 1L << 20;
  Plan plan{.kernel = usable_kernels().front(), .libc_from = SIZE_MAX, .streaming_from = 0};
#if defined(__x86_64__)
  // There libc uses the string move, which unlike a vector store need not fetch the line first.
  if (__builtin_cpu_is("intel")) {
    plan.libc_from = std::size_t{16} << 10;
  }
#endif
  // Source and target share the cache. The reported size may be a whole socket's, hence the cap.
  const long cache = ::sysconf(_SC_LEVEL3_CACHE_SIZE);
  plan.streaming_from =
      static_cast<std::size_t>(std::clamp(cache / 2, 4 * kMebibyte, 16 * kMebibyte));
  return plan;
}

const Plan& plan() noexcept {
  static const Plan kPlan = make_plan();
  return kPlan;
}

}  // namespace

Route route_for(std::size_t size) noexcept {
  return size < plan().streaming_from ? Route::cached : Route::around_cache;
}

void copy_long(std::byte* to, const std::byte* from, std::size_t size, Route route) noexcept {
  const Plan& chosen = plan();
  if (route == Route::around_cache) {
    chosen.kernel.streaming_stores(to, from, size);
  } else if (route == Route::from_uncached) {
    chosen.kernel.streaming_loads(to, from, size);
  } else if (size < chosen.libc_from) {
    chosen.kernel.cached(to, from, size);
  } else {
    std::memcpy(to, from, size);
  }
}

}  // namespace copier

void copy_bytes(void* to, const void* from, std::size_t size) noexcept {
  copier::copy(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), size,
               copier::route_for(size));
}

const char* copy_method() noexcept { return copier::plan().kernel.name; }

}  // namespace porpoise
