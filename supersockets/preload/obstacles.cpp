#include "supersockets/preload/obstacles.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <charconv>

#include "supersockets/preload/table.hpp"
#include "supersockets/stream/tcp.hpp"

namespace porpoise::sockets {
namespace {

struct Option {
  int level;
  int name;
  friend bool operator==(const Option&, const Option&) = default;
};

struct Usual {
  Option option;
  int value;
};

constexpr std::array kUsualValues = std::to_array<Usual>({
    {{SOL_SOCKET, SO_LINGER}, 0},
    {{SOL_SOCKET, SO_RCVLOWAT}, 1},
    {{SOL_SOCKET, SO_PEEK_OFF}, -1},
    {{SOL_SOCKET, SO_TIMESTAMP}, 0},
    {{SOL_SOCKET, SO_TIMESTAMPNS}, 0},
    {{SOL_SOCKET, SO_TIMESTAMPING}, 0},
    {{SOL_SOCKET, SO_MAX_PACING_RATE}, -1},
    {{IPPROTO_TCP, TCP_ULP}, 0},
    {{IPPROTO_TCP, TCP_INQ}, 0},
});

constexpr std::array kHarmless = std::to_array<Option>({
    {SOL_SOCKET, SO_KEEPALIVE},    {SOL_SOCKET, SO_REUSEADDR},
    {SOL_SOCKET, SO_REUSEPORT},    {SOL_SOCKET, SO_RCVBUF},
    {SOL_SOCKET, SO_RCVTIMEO},     {SOL_SOCKET, SO_SNDTIMEO},
    {SOL_SOCKET, SO_PRIORITY},     {SOL_SOCKET, SO_OOBINLINE},
    {SOL_SOCKET, SO_BUSY_POLL},    {IPPROTO_TCP, TCP_NODELAY},
    {IPPROTO_TCP, TCP_CORK},       {IPPROTO_TCP, TCP_QUICKACK},
    {IPPROTO_TCP, TCP_KEEPIDLE},   {IPPROTO_TCP, TCP_KEEPINTVL},
    {IPPROTO_TCP, TCP_KEEPCNT},    {IPPROTO_TCP, TCP_USER_TIMEOUT},
    {IPPROTO_TCP, TCP_CONGESTION}, {IPPROTO_IP, IP_TOS},
    {IPPROTO_IP, IP_TTL},          {IPPROTO_IPV6, IPV6_TCLASS},
});

constexpr std::array kHidden = std::to_array<Option>({
    {SOL_SOCKET, SO_ATTACH_FILTER},
    {SOL_SOCKET, SO_ATTACH_BPF},
    {IPPROTO_TCP, TCP_MD5SIG},
    {IPPROTO_TCP, TCP_MD5SIG_EXT},
    {IPPROTO_TCP, TCP_REPAIR},
    {IPPROTO_TCP, TCP_ZEROCOPY_RECEIVE},
});

bool is_foreign_event_loop(int fd) {
  std::array<char, 32> path{"/proc/self/fd/"};
  std::to_chars(path.data() + std::string_view(path.data()).size(), &path.back(), fd);
  std::array<char, 32> target{};
  std::ignore = ::readlink(path.data(), target.data(), target.size() - 1);
  const std::string_view name = target.data();
  // One that came by exec lacks the flag, and belongs to the program before.
  return name == "anon_inode:[io_uring]" ||
         (name == "anon_inode:[eventpoll]" && (::fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 &&
          table.find(fd) == nullptr);
}

}  // namespace

bool has_option_that_needs_tcp(int socket) {
  return (::fcntl(socket, F_GETFL) & O_ASYNC) != 0 ||
         std::ranges::any_of(kUsualValues, [socket](const Usual& usual) {
           const auto value = tcp::option<int>(socket, usual.option.level, usual.option.name);
           return value && *value != usual.value;
         });
}

bool is_harmless_option(int level, int name) {
  return std::ranges::find(kHarmless, Option{level, name}) != kHarmless.end();
}

bool is_hidden_option(int level, int name) {
  return std::ranges::find(kHidden, Option{level, name}) != kHidden.end();
}

bool has_foreign_event_loop() {
  // Event loops are made early. Looking further would cost a large server milliseconds.
  constexpr int kDescriptorsSearched = 64;
  for (int fd = 0; fd < kDescriptorsSearched; ++fd) {
    if (table.find(fd) == nullptr && ::fcntl(fd, F_GETFD) >= 0 && is_foreign_event_loop(fd)) {
      return true;
    }
  }
  return false;
}

os::Fd make_probe(const Route& route) {
  if (route.stays_in_namespace()) {
    return {};
  }
  return os::Fd(::socket(route.local.is_ipv4() ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
}

}  // namespace porpoise::sockets
