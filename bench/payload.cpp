#include "bench/payload.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <new>

namespace porpoise::bench {
namespace {

constexpr std::size_t kWordSize = sizeof(std::uint64_t);
constexpr std::size_t kLongestShortMessage = 64;
constexpr std::align_val_t kPageAlignment{4096};

std::uint64_t word_at(std::uint64_t head, std::size_t offset) {
  constexpr std::uint64_t kStep = 0xd1342543de82ef95;
  return head + offset / kWordSize * kStep;
}

std::byte byte_at(std::uint64_t head, std::size_t offset) {
  return std::bit_cast<std::array<std::byte, kWordSize>>(word_at(head, offset))[offset % kWordSize];
}

// The offset of the first wrong byte from `offset` on, or else the size.
std::size_t first_wrong_byte(ConstBytes message, std::uint64_t head, std::size_t offset) {
  for (; offset + kWordSize <= message.size(); offset += kWordSize) {
    const std::uint64_t word = word_at(head, offset);
    if (std::memcmp(&message[offset], &word, kWordSize) != 0) {
      break;
    }
  }
  while (offset < message.size() && message[offset] == byte_at(head, offset)) {
    ++offset;
  }
  return offset;
}

}  // namespace

std::size_t Payload::body_start(std::size_t size) const noexcept {
  if (scrutiny_ == Scrutiny::every_byte || size <= kLongestShortMessage) {
    return kHeadSize;
  }
  return (size / kWordSize - 1) * kWordSize;
}

void Payload::write_body(Bytes message, std::uint64_t serial) const noexcept {
  const std::uint64_t first = head(serial);
  std::size_t offset = body_start(message.size());
  for (; offset + kWordSize <= message.size(); offset += kWordSize) {
    const std::uint64_t word = word_at(first, offset);
    std::memcpy(&message[offset], &word, kWordSize);
  }
  for (; offset < message.size(); ++offset) {
    message[offset] = byte_at(first, offset);
  }
}

Result<> Payload::check_in_detail(ConstBytes message, std::uint64_t serial) const {
  const std::uint64_t first = head(serial);
  std::size_t offset = first_wrong_byte(message.first(kHeadSize), first, 0);
  if (offset == kHeadSize) {
    offset = first_wrong_byte(message, first, body_start(message.size()));
  }
  if (offset == message.size()) {
    return {};
  }
  return fail(Errc::protocol_error,
              "corrupt payload: byte {} of {} in message {} is {:#04x}, not {:#04x}", offset,
              message.size(), serial, number(message[offset]), number(byte_at(first, offset)));
}

Buffer::Buffer(std::size_t size)
    : memory_(static_cast<std::byte*>(::operator new(size, kPageAlignment))), size_(size) {
  std::ranges::fill(bytes(), std::byte{});
}

void Buffer::Release::operator()(std::byte* memory) const noexcept {
  ::operator delete(memory, kPageAlignment);
}

}  // namespace porpoise::bench
