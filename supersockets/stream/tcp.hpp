// What we ask of the kernel about a TCP socket.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>

#include "supersockets/stream/end.hpp"

namespace porpoise::sockets::tcp {

template <class T>
std::optional<T> option(int socket, int level, int name) noexcept {
  T value{};
  socklen_t size = sizeof value;
  return ::getsockopt(socket, level, name, &value, &size) == 0 ? std::optional(value)
                                                               : std::nullopt;
}

template <class T>
bool set_option(int socket, int level, int name, const T& value) noexcept {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

enum class Phase : std::uint8_t { not_tcp, connecting, established, half_closed, closed };

Phase phase(int socket) noexcept;

/// Never the same for two sockets of one boot. Zero for what is no socket.
std::uint64_t cookie(int socket) noexcept;

/// All bytes that the kernel has accepted, and one more for the SYN of the side that connected.
std::uint64_t written(int socket) noexcept;

/// All bytes that have arrived, not counting a FIN.
std::uint64_t arrived(int socket) noexcept;

/// Those of them that were read.
std::uint64_t taken(int socket) noexcept;

std::size_t unread(int socket) noexcept;
/// What has been written and not acknowledged.
std::size_t queued(int socket) noexcept;

/// How many bytes push() can be relied on to take while the reader stalls.
std::size_t replay_capacity(int socket) noexcept;

/// Sends at once, beyond the send buffer's usual size if need be. Returns a count or -errno.
long push(int socket, const Stretch& bytes) noexcept;

/// While this is on, the socket's last close is a reset, so missing bytes never look like an end.
void reset_on_close(int socket, bool on) noexcept;
bool resets_on_close(int socket) noexcept;

/// Both ends get ECONNRESET.
void reset(int socket) noexcept;

}  // namespace porpoise::sockets::tcp
