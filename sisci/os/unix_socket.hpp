// Non-blocking Unix sockets that carry whole packets with descriptors.
#pragma once

#include <sys/socket.h>

#include <filesystem>
#include <porpoise/error.hpp>
#include <porpoise/types.hpp>
#include <tuple>
#include <vector>

#include "sisci/os/fd.hpp"

namespace porpoise::os {

constexpr std::size_t kMaxPacketBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxPacketFds = 32;

struct Packet {
  std::string bytes{};
  std::vector<SharedFd> fds{};

  auto fields() { return std::tie(bytes, fds); }
};

enum class Io : std::uint8_t {
  done,
  again,        ///< Nothing moved; try again when the socket is ready.
  closed,       ///< The peer is gone.
  oversized,    ///< Received, but cut to the limits above.
  fds_dropped,  ///< Out of descriptors: received without all of them, or not sent.
};

Io send_packet(int socket, const Packet& packet);
Io receive_packet(int socket, Packet& packet);

/// A directory held open, so that names in it fit a socket address however long its path is.
class SocketDirectory {
 public:
  /// Of a socket that does not yet listen.
  static constexpr std::string_view kDraftExtension = ".new";

  static Result<SocketDirectory> open(const std::filesystem::path& path);

  /// A short path to `name`, through /proc, with none of the directory's own characters.
  [[nodiscard]] std::string descriptor_path(std::string_view name) const;

  /// Replaces any socket of that name in one step, so a caller never finds it missing or half made.
  Result<Fd> listen(std::string_view name, mode_t mode) const;

  /// The error is an errno, since only the caller knows what a missing listener means.
  [[nodiscard]] tl::expected<Fd, int> connect(std::string_view name,
                                              int type = SOCK_SEQPACKET) const;

 private:
  SocketDirectory(std::filesystem::path path, Fd fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  [[nodiscard]] std::string short_path(std::string_view name) const;

  std::filesystem::path path_;
  Fd fd_;
};

/// Connected to each other, and closed on exec. `type` is socketpair()'s.
Result<std::pair<Fd, Fd>> socket_pair(int type);

/// An invalid Fd, with errno set, if there is nothing to accept.
Fd accept_socket(int listener);

struct Credentials {
  pid_t pid = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups{};
};

/// Whether that user may command this process: root, or its own.
bool is_admin(uid_t user);

/// Who the kernel says connected.
Result<Credentials> peer_credentials(int socket);

}  // namespace porpoise::os
