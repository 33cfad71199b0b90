#include "supersockets/wire.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace porpoise::sockets {
namespace {

struct alignas(cmsghdr) Rights {
  std::array<char, CMSG_SPACE(sizeof(Mail::fds))> bytes{};
};

void take_rights(const msghdr& header, Mail& mail) {
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  const bool present = rights != nullptr && rights->cmsg_type == SCM_RIGHTS;
  const std::size_t count = present ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
  for (std::size_t index = 0; index < mail.fds.size(); ++index) {
    int fd = -1;
    if (index < count) {
      std::memcpy(&fd, CMSG_DATA(rights) + index * sizeof fd, sizeof fd);
    }
    mail.fds.at(index).reset(fd);
  }
}

}  // namespace

int send_mail(int socket, const Message& message, std::span<const int> fds, std::string_view text) {
  while (!fds.empty() && fds.back() < 0) {
    fds = fds.first(fds.size() - 1);
  }
  std::array parts{iovec{const_cast<Message*>(&message), sizeof message},
                   iovec{const_cast<char*>(text.data()), text.size()}};
  Rights space;
  msghdr header{};
  header.msg_iov = parts.data();
  header.msg_iovlen = parts.size();
  if (!fds.empty()) {
    header.msg_control = space.bytes.data();
    header.msg_controllen = CMSG_SPACE(fds.size_bytes());
    auto* rights = static_cast<cmsghdr*>(header.msg_control);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  return ::sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ? 0 : errno;
}

int receive_mail(int socket, Mail& mail, std::span<char>& text) {
  std::array parts{iovec{&mail.message, sizeof mail.message}, iovec{text.data(), text.size()}};
  Rights space;
  msghdr header{};
  header.msg_iov = parts.data();
  header.msg_iovlen = parts.size();
  header.msg_control = space.bytes.data();
  header.msg_controllen = space.bytes.size();
  ssize_t size = 0;
  // A peer that closes with mail unread causes one ECONNRESET, ahead of its last words.
  do {
    size = ::recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  } while (size < 0 && errno == ECONNRESET);
  if (size < 0) {
    return errno == EAGAIN ? EAGAIN : EPIPE;
  }
  take_rights(header, mail);
  if (size == 0) {
    return EPIPE;
  }
  if (static_cast<std::size_t>(size) < sizeof(Message) || (header.msg_flags & MSG_TRUNC) != 0 ||
      mail.message.version != kWireVersion || mail.message.role > Role::receiver) {
    return EPROTO;
  }
  mail.message.reason = to_reason(static_cast<std::uint64_t>(mail.message.reason));
  text = text.first(static_cast<std::size_t>(size) - sizeof(Message));
  return 0;
}

}  // namespace porpoise::sockets
