#include "sia/setup/wire.hpp"

#include <poll.h>

#include <array>
#include <charconv>

#include "control/files.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::sia {
namespace {

constexpr std::size_t kLengthDigits = 8;
constexpr std::size_t kLargestMessage = std::size_t{1} << 30;

}  // namespace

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
  Json message = is_length && size <= kLargestMessage
                     ? Json::from_cbor(TRY(receive_bytes(fd, size)), true, false)
                     : Json();
  if (!message.is_object()) {
    return fail(Errc::protocol_error,
                "something else wrote into the connection; see that no login script prints in the "
                "background");
  }
  return message;
}

}  // namespace porpoise::sia
