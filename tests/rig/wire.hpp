// Values on their way between a test and its peers.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <porpoise/session.hpp>
#include <string>
#include <type_traits>
#include <vector>

namespace porpoise::test {

/// How a T travels. Plain data goes as it is.
template <class T>
struct Codec;

/// A queue of values as bytes.
class Wire {
 public:
  template <class T>
  Wire& put(const T& value) {
    Codec<T>::put(*this, value);
    return *this;
  }

  template <class T>
  decltype(auto) take() {
    return Codec<T>::take(*this);
  }

  void put_bytes(const void* from, std::size_t size);
  void take_bytes(void* to, std::size_t size);

  /// Writes everything as one frame. False if the other end is gone.
  [[nodiscard]] bool send(int socket) const;
  /// Waits for a frame. Nothing if the other end is gone.
  static std::optional<Wire> receive(int socket);

 private:
  std::string bytes_;
  std::size_t taken_ = 0;
};

template <class T>
struct Codec {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                "this type cannot travel to another process");

  static void put(Wire& wire, const T& value) { wire.put_bytes(&value, sizeof value); }
  static T take(Wire& wire) {
    std::array<std::byte, sizeof(T)> bytes{};
    wire.take_bytes(bytes.data(), bytes.size());
    return std::bit_cast<T>(bytes);
  }
};

template <>
struct Codec<void> {
  static void take(Wire& /*wire*/) {}
};

template <class Array>
struct ArrayCodec {
  using Element = typename Array::value_type;
  static_assert(std::is_trivially_copyable_v<Element>);

  static void put(Wire& wire, const Array& array) {
    wire.put(array.size()).put_bytes(array.data(), array.size() * sizeof(Element));
  }
  static Array take(Wire& wire) {
    Array array(wire.take<std::size_t>(), Element{});
    wire.take_bytes(array.data(), array.size() * sizeof(Element));
    return array;
  }
};

template <>
struct Codec<std::string> : ArrayCodec<std::string> {};

template <class T>
struct Codec<std::vector<T>> : ArrayCodec<std::vector<T>> {};

template <>
struct Codec<Error> {
  static void put(Wire& wire, const Error& error);
  static Error take(Wire& wire);
};

template <>
struct Codec<SessionOptions> {
  static void put(Wire& wire, const SessionOptions& options);
  static SessionOptions take(Wire& wire);
};

template <class T>
struct Codec<Result<T>> {
  static void put(Wire& wire, const Result<T>& result) {
    wire.put(result.has_value());
    if (!result) {
      wire.put(result.error());
    } else if constexpr (!std::is_void_v<T>) {
      wire.put(*result);
    }
  }

  static Result<T> take(Wire& wire) {
    if (!wire.take<bool>()) {
      return tl::unexpected(wire.take<Error>());
    }
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      return wire.take<T>();
    }
  }
};

}  // namespace porpoise::test
