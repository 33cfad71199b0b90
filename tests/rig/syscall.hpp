// System calls that a test cannot go on without.
#pragma once

#include <cerrno>
#include <system_error>

namespace porpoise::test {

/// For calls that return an error number, or zero.
inline void checked_code(int error, const char* call) {
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), call);
  }
}

/// For calls that return -1 and set errno.
template <class Integer>
Integer checked(Integer result, const char* call) {
  checked_code(result < 0 ? errno : 0, call);
  return result;
}

}  // namespace porpoise::test
