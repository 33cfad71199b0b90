// What the agent in a guest exchanges with the host (agent.py) and with the ssh stand-in.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace guest_rig {

constexpr std::uint16_t kAgentPort = 2222;

// Jobs share the host's port, where a write is indivisible if it is under 32 KiB.
constexpr std::size_t kChunkBytes = 16 * 1024;
constexpr std::size_t kMaxPayloadBytes = 1024 * 1024;

enum class Kind : std::uint32_t {
  // To the agent.
  start,   // the command
  input,   // bytes, or none for the end of the file
  signal,  // a number, for the command's process group
  // From the agent.
  ready,    // sent once, to the host
  started,  // the process id
  output,
  errors,
  exited,  // the status, or 128 + the signal
};

struct Header {
  std::uint32_t job;
  Kind kind;
  std::uint32_t size;
};

struct Frame {
  std::uint32_t job = 0;
  Kind kind{};
  std::string payload;
};

inline bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

inline bool read_all(int fd, void* buffer, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = read(fd, static_cast<char*>(buffer) + done, size - done);
    if (count <= 0) {
      return false;
    }
    done += static_cast<std::size_t>(count);
  }
  return true;
}

// Waits for some bytes. There are none at the end of the file, or after an error.
inline std::string read_chunk(int fd) {
  char buffer[kChunkBytes];
  ssize_t count = 0;
  while ((count = read(fd, buffer, sizeof buffer)) < 0 && errno == EAGAIN) {
    pollfd readable{fd, POLLIN, 0};
    poll(&readable, 1, -1);
  }
  return {buffer, count > 0 ? static_cast<std::size_t>(count) : 0};
}

inline bool send_frame(int fd, std::uint32_t job, Kind kind, std::string_view payload = {}) {
  const Header header{job, kind, static_cast<std::uint32_t>(payload.size())};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  return write_all(fd, bytes.append(payload));
}

inline std::optional<Frame> receive_frame(int fd) {
  Header header{};
  if (!read_all(fd, &header, sizeof header) || header.size > kMaxPayloadBytes) {
    return std::nullopt;
  }
  Frame frame{header.job, header.kind, std::string(header.size, '\0')};
  if (!read_all(fd, frame.payload.data(), header.size)) {
    return std::nullopt;
  }
  return frame;
}

inline void set_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

// Sends at once, and gives up on a guest that has been silent for about half a minute.
inline void tune_connection(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 4);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 5);
}

}  // namespace guest_rig
