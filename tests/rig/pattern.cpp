#include "tests/rig/pattern.hpp"

#include <algorithm>
#include <cstring>

namespace porpoise::test {
namespace {

std::uint64_t word_of(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t word = (seed + 1) * 0x9e3779b97f4a7c15 + index;
  word = (word ^ (word >> 32)) * 0xd6e8feb86659fd93;
  return (word ^ (word >> 32)) | 0x0101010101010101;
}

}  // namespace

void fill(Bytes bytes, std::uint64_t seed, std::uint64_t offset) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  while (!bytes.empty()) {
    const std::uint64_t word = word_of(seed, offset / kWord);
    std::size_t count = kWord;
    if (offset % kWord == 0 && bytes.size() >= kWord) {
      std::memcpy(bytes.data(), &word, kWord);
    } else {
      bytes[0] = std::as_bytes(std::span(&word, 1))[offset % kWord];
      count = 1;
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
}

Buffer pattern(std::size_t size, std::uint64_t seed, std::uint64_t offset) {
  Buffer bytes(size);
  fill(bytes, seed, offset);
  return bytes;
}

testing::AssertionResult has_pattern(ConstBytes bytes, std::uint64_t seed, std::uint64_t offset) {
  return same_bytes(bytes, pattern(bytes.size(), seed, offset));
}

testing::AssertionResult same_bytes(ConstBytes actual, ConstBytes expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " bytes, not " << expected.size();
  }
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) {
    return testing::AssertionSuccess();
  }
  const auto first = std::mismatch(actual.begin(), actual.end(), expected.begin()).first;
  return testing::AssertionFailure()
         << "byte " << first - actual.begin() << " of " << actual.size() << " differs";
}

testing::AssertionResult all_zero(ConstBytes bytes) {
  return same_bytes(bytes, Buffer(bytes.size()));
}

}  // namespace porpoise::test
