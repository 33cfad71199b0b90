// The bytes that workloads send, and their check.
#pragma once

#include <cstring>

#include "sisci/os/failure.hpp"

namespace porpoise::bench {

/// How much of a message is written afresh and checked. Short messages always are in full.
enum class Scrutiny : std::uint8_t { ends, every_byte };

/// A pattern that depends on a seed, the message's number and the offset, so that stale, repeated
/// and misplaced data fails the check as corrupt data does.
class Payload {
 public:
  static constexpr std::size_t kHeadSize = sizeof(std::uint64_t);
  /// No message may be shorter.
  static constexpr std::size_t kMinSize = kHeadSize;

  Payload(std::uint32_t seed, Scrutiny scrutiny) noexcept : seed_(seed), scrutiny_(scrutiny) {}

  /// The first word of a message: never zero, and different for each `serial`.
  [[nodiscard]] std::uint64_t head(std::uint64_t serial) const noexcept {
    constexpr std::uint64_t kOddScrambler = 0x9e3779b97f4a7c15;
    return (seed_ + serial + 1) * kOddScrambler;
  }

  void write(Bytes message, std::uint64_t serial) const noexcept {
    const std::uint64_t word = head(serial);
    std::memcpy(message.data(), &word, kHeadSize);
    if (message.size() > kHeadSize) {
      write_body(message, serial);
    }
  }

  [[nodiscard]] Result<> check(ConstBytes message, std::uint64_t serial) const {
    const std::uint64_t word = head(serial);
    if (message.size() == kHeadSize && std::memcmp(message.data(), &word, kHeadSize) == 0) {
      return {};
    }
    return check_in_detail(message, serial);
  }

  /// Checks a message of which `received` bytes arrived in `buffer`, and which should fill it.
  [[nodiscard]] Result<> check(ConstBytes buffer, std::size_t received,
                               std::uint64_t serial) const {
    if (received != buffer.size()) [[unlikely]] {
      return fail(Errc::protocol_error, "corrupt payload: message {} has {} bytes, not {}", serial,
                  received, buffer.size());
    }
    return check(buffer, serial);
  }

 private:
  [[nodiscard]] std::size_t body_start(std::size_t size) const noexcept;
  void write_body(Bytes message, std::uint64_t serial) const noexcept;
  [[nodiscard]] Result<> check_in_detail(ConstBytes message, std::uint64_t serial) const;

  std::uint64_t seed_;
  Scrutiny scrutiny_;
};

/// Zeroed private memory that starts on a page, so that no figure depends on the allocator's luck.
class Buffer {
 public:
  explicit Buffer(std::size_t size);

  [[nodiscard]] Bytes bytes() const noexcept { return {memory_.get(), size_}; }

 private:
  struct Release {
    void operator()(std::byte* memory) const noexcept;
  };

  std::unique_ptr<std::byte, Release> memory_;
  std::size_t size_;
};

}  // namespace porpoise::bench
