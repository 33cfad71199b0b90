#include "sia/setup/protocol/wire.hpp"

#include <poll.h>

#include <array>
#include <charconv>

#include "control/files.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::sia {
namespace {

constexpr std::size_t kLengthDigits = 8;
constexpr std::size_t kLargestMessage = std::size_t{1} << 30;
constexpr std::size_t kDeepestNesting = 32;

/// Takes the head of a CBOR item off `rest`: its major type, and its value or length.
std::optional<std::pair<unsigned, std::uint64_t>> take_head(std::string_view& rest) {
  const unsigned first = rest.empty() ? 0xFF : static_cast<unsigned char>(rest.front());
  const unsigned form = first & 0x1F;
  const std::size_t following = form < 24 ? 0 : std::size_t{1} << (form - 24);
  if (following > sizeof(std::uint64_t) || following >= rest.size()) {
    return std::nullopt;
  }
  std::uint64_t value = following == 0 ? form : 0;
  for (const char byte : rest.substr(1, following)) {
    value = value << 8 | static_cast<unsigned char>(byte);
  }
  rest.remove_prefix(1 + following);
  return std::pair(first >> 5, value);
}

/// The library recurses as deep as its input nests, and throws at a length that cannot be.
bool is_bounded_cbor(std::string_view rest) {
  enum Major : std::uint8_t { bytes = 2, text, array, map };
  for (std::vector<std::uint64_t> owed{1}; !owed.empty();) {
    if (owed.back()-- == 0) {
      owed.pop_back();
      continue;
    }
    const auto head = take_head(rest);
    const auto [major, length] = head.value_or(std::pair(0U, std::uint64_t{0}));
    if (!head || owed.size() > kDeepestNesting ||
        (major >= bytes && major <= map && length > rest.size())) {
      return false;
    }
    if (major == bytes || major == text) {
      rest.remove_prefix(length);
    } else if (major == array || major == map) {
      owed.push_back(major == map ? 2 * length : length);
    }
  }
  return true;
}

}  // namespace

Json parse_cbor(const Bytes& bytes) {
  return is_bounded_cbor(bytes) ? Json::from_cbor(bytes, true, false) : Json();
}

Result<> send_message(int fd, const Json& message) {
  Bytes body;
  Json::to_cbor(message, body);
  return control::write_all(fd, fmt::format("{:0{}x}", body.size(), kLengthDigits) + body,
                            "to the connection");
}

Result<Bytes> receive_bytes(int fd, std::size_t size, int interrupt) {
  Bytes bytes(size, 0);
  for (std::size_t done = 0; done < size;) {
    std::array<pollfd, 2> watched{{{fd, POLLIN, 0}, {interrupt, POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), -1) < 0) {
      continue;
    }
    if (watched[1].revents != 0) {
      return fail(Errc::cancelled, "interrupted");
    }
    const ssize_t count = ::read(fd, bytes.data() + done, size - done);
    if (count <= 0) {
      return fail(Errc::closed, "the connection has ended");
    }
    done += static_cast<std::size_t>(count);
  }
  return bytes;
}

Result<Json> receive_message(int fd, int interrupt) {
  const Bytes length = TRY(receive_bytes(fd, kLengthDigits, interrupt));
  std::size_t size = 0;
  const char* const end = length.data() + length.size();
  const bool is_length = std::from_chars(length.data(), end, size, 16).ptr == end;
  // No interrupt within a message, after which the rest of the stream could not be read.
  Json message =
      is_length && size <= kLargestMessage ? parse_cbor(TRY(receive_bytes(fd, size))) : Json();
  if (!message.is_object()) {
    return fail(Errc::protocol_error,
                "something else wrote into the connection; see that no login script prints in the "
                "background");
  }
  return message;
}

}  // namespace porpoise::sia
