// What two endpoints say to each other over their channel.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstring>
#include <porpoise/types.hpp>
#include <string>

namespace porpoise::provider {

constexpr std::uint16_t kProtocolVersion = 1;

/// An endpoint's name, as fi_getname() gives it.
struct Address {
  std::uint16_t version = kProtocolVersion;
  NodeId node{};
  Port port{};
  std::uint64_t token = 0;  ///< Tells the endpoint from a later one on the same port.

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the zero in the defaulted comparison.
  friend auto operator<=>(const Address&, const Address&) = default;
};
static_assert(sizeof(Address) == 16 && offsetof(Address, token) == 8);

/// Such as "porpoise://8:2147483648/00c0ffee00c0ffee".
std::string to_text(const Address& address);

/// The first message of the end that dialled.
struct Hello {
  Address from;
  Address to;
};

/// The answer to it. After `welcome`, both ends send records.
struct Verdict {
  enum class Word : std::uint16_t {
    welcome,
    crossed,   ///< The two have, or are about to have, another channel.
    stranger,  ///< Another endpoint was meant, or another version.
  };

  std::uint16_t version = kProtocolVersion;
  Word word{};
};

/// A record is a Header, or the start of one, and then its payload. Each pull, read and write, and
/// each message with kConfirm, gets an answer, in order.
enum class Kind : std::uint8_t {
  message = 1,  ///< A whole message with the tag `name`.
  offer,        ///< Announces a message of `size` bytes, which the sender keeps as number `place`.
  pull,         ///< Asks for the first `size` bytes of offer number `place`.
  read,         ///< Asks for `size` bytes at `place` in the region with the key `name`.
  write,        ///< Has the first of `size` bytes for there.
  more,         ///< Has the next bytes of that write.
  receipt,      ///< Says that the bytes of offer number `place`, which had kConfirm, are there.
  answer,       ///< Has the next bytes asked for. In the last one, `name` is a Refusal.
  credit,       ///< Gives back `name` bytes of the window.
};

constexpr std::uint8_t kTagged = 1;
constexpr std::uint8_t kHasData = 2;  ///< Remote completion data.
constexpr std::uint8_t kLast = 4;     ///< Of an answer.
constexpr std::uint8_t kCrowded = 8;  ///< With credit: offer all but the shortest messages.
constexpr std::uint8_t kConfirm = 16;

enum class Refusal : std::uint8_t { none, unknown_key, forbidden, out_of_range };

struct Header {
  Kind kind{};
  std::uint8_t flags = 0;
  std::uint16_t length = 0;  ///< Where the payload starts. Fields from there on count as zero.
  std::uint32_t data_low = 0;
  std::uint64_t name = 0;
  std::uint64_t size = 0;
  std::uint64_t place = 0;
  std::uint64_t data_high = 0;

  [[nodiscard]] std::uint64_t data() const noexcept { return data_high << 32 | data_low; }
};

/// It leaves 32 bytes of payload in the cache line that announces the record.
constexpr std::size_t kShortHeader = offsetof(Header, size);
static_assert(kShortHeader == 16 && sizeof(Header) == 40);

/// The channel's max_message.
constexpr std::size_t kLargestRecord = std::size_t{64} << 10;
constexpr std::size_t kInjectSize = 256;
constexpr std::size_t kEagerSize = std::size_t{16} << 10;
constexpr std::size_t kLargestMessage = std::size_t{1} << 46;

/// A message or offer costs its payload and this much, out of a window that credit refills.
constexpr std::size_t kEnvelopeCost = 128;
constexpr std::size_t kWindow = std::size_t{256} << 10;

/// How many answers one end may be waiting for.
constexpr std::size_t kMostAwaited = 256;

struct Record {
  Header header;
  ConstBytes payload;
};

/// Writes all of it. In whole words, since a load that spans narrower stores must wait for them.
inline void encode(const Header& header, std::byte* to) noexcept {
  static_assert(std::endian::native == std::endian::little);
  const std::uint64_t first =
      static_cast<std::uint64_t>(header.kind) | std::uint64_t{header.flags} << 8 |
      std::uint64_t{header.length} << 16 | std::uint64_t{header.data_low} << 32;
  const std::array words{first, header.name, header.size, header.place, header.data_high};
  std::memcpy(to, words.data(), sizeof words);
}

/// Reads the header once, since the peer can still write it. False if it does not fit the record.
inline bool decode(ConstBytes bytes, Record& record) noexcept {
  if (bytes.size() < kShortHeader) [[unlikely]] {
    return false;
  }
  record.header = {};
  auto* const header = reinterpret_cast<std::byte*>(&record.header);
  std::memcpy(header, bytes.data(), kShortHeader);
  const std::size_t length = record.header.length;
  if (length != kShortHeader) {
    if (length < sizeof(Header) || length > bytes.size()) [[unlikely]] {
      return false;
    }
    std::memcpy(header + kShortHeader, bytes.data() + kShortHeader, sizeof(Header) - kShortHeader);
  }
  record.payload = bytes.subspan(length);
  return true;
}

}  // namespace porpoise::provider
