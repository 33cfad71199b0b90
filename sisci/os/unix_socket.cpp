#include "sisci/os/unix_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "sisci/os/failure.hpp"

namespace porpoise::os {
namespace {

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(sizeof(int) * kMaxPacketFds)> bytes{};
};

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

void attach_fds(msghdr& message, ControlBuffer& control, const std::vector<SharedFd>& fds) {
  message.msg_control = control.bytes.data();
  message.msg_controllen = CMSG_SPACE(sizeof(int) * fds.size());
  auto* header = static_cast<cmsghdr*>(message.msg_control);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof(int) * fds.size());
  for (std::size_t i = 0; i < fds.size(); ++i) {
    const int fd = fds[i]->get();
    std::memcpy(CMSG_DATA(header) + i * sizeof fd, &fd, sizeof fd);
  }
}

std::vector<SharedFd> take_fds(msghdr& message) {
  std::vector<SharedFd> fds;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr;
       header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) {
      continue;
    }
    for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
      fds.push_back(share(Fd(fd)));
    }
  }
  return fds;
}

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

}  // namespace

Io send_packet(int socket, const Packet& packet) {
  if (packet.bytes.size() > kMaxPacketBytes || packet.fds.size() > kMaxPacketFds) {
    return Io::oversized;
  }
  iovec data{.iov_base = const_cast<char*>(packet.bytes.data()), .iov_len = packet.bytes.size()};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  ControlBuffer control;
  if (!packet.fds.empty()) {
    attach_fds(message, control, packet.fds);
  }
  if (::sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) {
    return Io::done;
  }
  if (errno == ETOOMANYREFS) {
    return Io::fds_dropped;
  }
  return errno == EAGAIN ? Io::again : Io::closed;
}

Io receive_packet(int socket, Packet& packet) {
  std::array<char, kMaxPacketBytes> buffer;
  iovec data{.iov_base = buffer.data(), .iov_len = buffer.size()};
  ControlBuffer control;
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.bytes.data();
  message.msg_controllen = control.bytes.size();
  ssize_t size = 0;
  // A peer that closes with packets unread causes one ECONNRESET, ahead of its last words.
  do {
    size = ::recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  } while (size < 0 && errno == ECONNRESET);
  if (size < 0) {
    return errno == EAGAIN ? Io::again : Io::closed;
  }
  packet.bytes.assign(buffer.data(), static_cast<std::size_t>(size));
  packet.fds = take_fds(message);
  if ((message.msg_flags & MSG_CTRUNC) != 0) {
    return packet.fds.size() < kMaxPacketFds ? Io::fds_dropped : Io::oversized;
  }
  if ((message.msg_flags & MSG_TRUNC) != 0) {
    return Io::oversized;
  }
  return size == 0 ? Io::closed : Io::done;
}

Result<SocketDirectory> SocketDirectory::open(const std::filesystem::path& path) {
  Fd fd(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!fd) {
    return fail_errno(errno, "open the directory {}", path.native());
  }
  return SocketDirectory(path, std::move(fd));
}

std::string SocketDirectory::short_path(std::string_view name) const {
  // The plain path needs no /proc, which a container may lack.
  std::string plain = path_ / name;
  const bool fits = path_.is_absolute() && plain.size() < sizeof(sockaddr_un::sun_path);
  return fits ? plain : descriptor_path(name);
}

std::string SocketDirectory::descriptor_path(std::string_view name) const {
  return fmt::format("{}/{}", fd_.proc_path(), name);
}

Result<Fd> SocketDirectory::listen(std::string_view name, mode_t mode) const {
  const std::string draft =
      short_path(std::filesystem::path(name).replace_extension(kDraftExtension).native());
  const sockaddr_un address = address_of(draft);
  ::unlink(draft.c_str());
  Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | kSocketFlags, 0));
  if (!socket ||
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::chmod(draft.c_str(), mode) != 0 || ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::rename(draft.c_str(), short_path(name).c_str()) != 0) {
    return fail_errno(errno, "listen on {}/{}", path_.native(), name);
  }
  return socket;
}

tl::expected<Fd, int> SocketDirectory::connect(std::string_view name, int type) const {
  const sockaddr_un address = address_of(short_path(name));
  Fd socket(::socket(AF_UNIX, type | kSocketFlags, 0));
  if (!socket ||
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return tl::unexpected(errno);
  }
  return socket;
}

Result<std::pair<Fd, Fd>> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno(errno, "make a pair of sockets");
  }
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

bool is_admin(uid_t user) { return user == 0 || user == ::geteuid(); }

Fd accept_socket(int listener) { return Fd(::accept4(listener, nullptr, nullptr, kSocketFlags)); }

Result<Credentials> peer_credentials(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return fail_errno(errno, "identify a socket's peer");
  }
  // The first call only learns the size.
  size = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
    return fail_errno(errno, "list the groups of a socket's peer");
  }
  return Credentials{peer.pid, peer.uid, peer.gid, std::move(groups)};
}

}  // namespace porpoise::os
