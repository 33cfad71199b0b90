// Standing in for libc's functions.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include "supersockets/preload/thread.hpp"

namespace porpoise::sockets {

/// The function that a stand-in hides.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) noexcept : name_(name) {}

  Function* resolve() noexcept {
    auto* function = reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name_));
    function_.store(function, std::memory_order_relaxed);
    return function;
  }

  Function* get() noexcept {
    Function* function = function_.load(std::memory_order_relaxed);
    // Another library's constructor may run before ours.
    return function != nullptr ? function : resolve();
  }

  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    Function* const function = get();
    if (!self.inside || !has_threads()) [[likely]] {
      return function(arguments...);
    }
    // The library's own calls come here too, and hold locks.
    int cancellation = 0;
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    const auto result = function(arguments...);
    ::pthread_setcancelstate(cancellation, nullptr);
    return result;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace porpoise::sockets

/// Begins the definition of `our_NAME`, which programs get for NAME. A name of its own keeps it
/// clear of the attributes in libc's declaration.
#define NEW_ENTRY(Result, name, parameters)                                              \
  extern "C" [[gnu::visibility("default")]] Result our_##name parameters __asm__(#name); \
  Result our_##name parameters

/// The same for one that calls libc's, as `next_NAME`.
#define STAND_IN(Result, name, parameters)                                     \
  static constinit Next<Result parameters> next_##name(#name);                 \
  [[gnu::constructor]] static void resolve_##name() { next_##name.resolve(); } \
  NEW_ENTRY(Result, name, parameters)

/// Exports a stand-in of the same file under a second name.
#define SAME_AS(name, second)              \
  extern "C" [[gnu::visibility("default"), \
               gnu::alias(#name)]] decltype(our_##name) our_##second __asm__(#second)
