// A value as its bytes.
#pragma once

#include <porpoise/types.hpp>

namespace porpoise {

template <class T>
ConstBytes bytes_of(const T& value) noexcept {
  return std::as_bytes(std::span(&value, 1));
}

template <class T>
Bytes writable_bytes_of(T& value) noexcept {
  return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace porpoise
