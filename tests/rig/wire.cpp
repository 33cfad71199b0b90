#include "tests/rig/wire.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

namespace porpoise::test {
namespace {

// A peer on another host may have been given pipes.
ssize_t send_or_write(int socket, const void* from, std::size_t size) {
  const ssize_t sent = ::send(socket, from, size, MSG_NOSIGNAL);
  return sent < 0 && errno == ENOTSOCK ? ::write(socket, from, size) : sent;
}

// Stopping a process cuts its transfers short, so both directions go on where they left off.
template <class Transfer, class Byte>
bool transfer_all(Transfer transfer, int socket, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = transfer(socket, bytes.data(), bytes.size());
    if (count > 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    } else if (count == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

void Wire::put_bytes(const void* from, std::size_t size) {
  bytes_.append(static_cast<const char*>(from), size);
}

void Wire::take_bytes(void* to, std::size_t size) {
  if (bytes_.copy(static_cast<char*>(to), size, taken_) != size) {
    throw std::logic_error("a frame is too short");
  }
  taken_ += size;
}

bool Wire::send(int socket) const {
  const std::size_t size = bytes_.size();
  const std::string frame = std::string(reinterpret_cast<const char*>(&size), sizeof size) + bytes_;
  return transfer_all(send_or_write, socket, std::span(frame.data(), frame.size()));
}

std::optional<Wire> Wire::receive(int socket) {
  std::size_t size = 0;
  if (!transfer_all(::read, socket, std::as_writable_bytes(std::span(&size, 1)))) {
    return {};
  }
  Wire wire;
  wire.bytes_.resize(size);
  if (!transfer_all(::read, socket, std::span(wire.bytes_.data(), size))) {
    return {};
  }
  return wire;
}

void Codec<Error>::put(Wire& wire, const Error& error) {
  wire.put(error.code()).put(std::string(error.message()));
}

Error Codec<Error>::take(Wire& wire) { return {wire.take<Errc>(), wire.take<std::string>()}; }

void Codec<SessionOptions>::put(Wire& wire, const SessionOptions& options) {
  wire.put(options.node).put(options.runtime_dir).put(options.real_time);
  wire.put(options.library_cpus).put(options.max_spin);
}

SessionOptions Codec<SessionOptions>::take(Wire& wire) {
  return {.node = wire.take<std::optional<NodeId>>(),
          .runtime_dir = wire.take<std::string>(),
          .real_time = wire.take<bool>(),
          .library_cpus = wire.take<std::vector<int>>(),
          .max_spin = wire.take<std::chrono::nanoseconds>()};
}

}  // namespace porpoise::test
