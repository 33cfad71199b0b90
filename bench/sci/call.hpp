// Calls of the SISCI C API, as Results.
#pragma once

#include <sisci_api.h>

#include "sisci/os/failure.hpp"

namespace porpoise::bench::sci {

inline constexpr unsigned kNoFlags = 0;

[[gnu::cold]] Failure failure_of(const char* function, sci_error_t error);

/// Inlined, so that a timed call costs what it does in a C program.
template <class Call>
[[gnu::always_inline]] inline Result<> checked(const char* function, const Call& call) {
  sci_error_t error = SCI_ERR_OK;
  call(&error);
  if (error != SCI_ERR_OK) [[unlikely]] {
    return failure_of(function, error);
  }
  return {};
}

}  // namespace porpoise::bench::sci

/// Calls `function` with the arguments and a place for its error. What it returns is dropped.
#define SCI_CALL(function, ...)              \
  ::porpoise::bench::sci::checked(#function, \
                                  [&](sci_error_t* error) { function(__VA_ARGS__, error); })
