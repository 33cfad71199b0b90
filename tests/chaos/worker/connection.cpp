#include "tests/chaos/worker/connection.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>

#include <chrono>
#include <cstring>

#include "sisci/os/bytes.hpp"

namespace porpoise::chaos {
namespace {

struct Opening {
  Name name;
  std::uint64_t seed;
  std::uint64_t kind;
};

sockaddr_in address_from(const std::string& text) {
  const std::size_t colon = text.find(':');
  return {AF_INET,
          htons(static_cast<std::uint16_t>(std::stoi(text.substr(colon + 1)))),
          {::inet_addr(text.substr(0, colon).c_str())},
          {}};
}

os::Fd new_socket() {
  os::Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // On dis0, the news of a peer's death can be lost.
  ::setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  return socket;
}

void await_in_epoll(int socket, short event) {
  const os::Fd set(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event wanted{.events = static_cast<std::uint32_t>(event), .data = {}};
  if (::epoll_ctl(set.get(), EPOLL_CTL_ADD, socket, &wanted) != 0) {
    wrong(fmt::format("error in epoll_ctl: {}", std::strerror(errno)));
  }
  ::epoll_wait(set.get(), &wanted, 1, -1);
}

}  // namespace

os::Fd listen_at(const std::string& address) {
  const sockaddr_in own = address_from(address);
  os::Fd socket = new_socket();
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    wrong(fmt::format("error in listening at {}: {}", address, std::strerror(errno)));
  }
  return socket;
}

os::Fd connect_to(const std::string& address) {
  const sockaddr_in peer = address_from(address);
  os::Fd socket = new_socket();
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer) != 0) {
    throw Abandoned();
  }
  return socket;
}

Connection::Connection(os::Fd socket, const Name& own, std::uint64_t seed, std::uint64_t kind)
    : socket_(std::move(socket)) {
  Opening opening{own, seed, kind};
  if (::send(socket_.get(), &opening, sizeof opening, MSG_NOSIGNAL) != sizeof opening ||
      ::recv(socket_.get(), &opening, sizeof opening, MSG_WAITALL) != sizeof opening) {
    throw Abandoned();
  }
  socklen_t size = sizeof peer_address_;
  ::getpeername(socket_.get(), reinterpret_cast<sockaddr*>(&peer_address_), &size);
  peer_ = opening.name;
  kind_ = kind + opening.kind;
  plan = Dice(seed + opening.seed);
  out_.seed = seed;
  in_.seed = opening.seed;
  out_.whim = Dice(plan.word() + seed);
  in_.whim = Dice(plan.word() + seed);
}

Connection::~Connection() {
  constexpr std::chrono::milliseconds kPatienceOfClose{200};
  const auto start = std::chrono::steady_clock::now();
  socket_.reset();
  if (std::chrono::steady_clock::now() - start >= kPatienceOfClose) {
    say("entrusted a connection");
  }
}

std::size_t Connection::transfer(short event, Dice& whim, const std::function<ssize_t(int)>& call) {
  while (true) {
    const ssize_t size = call(whim.one_in(2) ? MSG_DONTWAIT : 0);
    if (size > 0) {
      return static_cast<std::size_t>(size);
    }
    if (size == 0) {
      lost(peer_, fmt::format("a stream ended after {} bytes", in_.offset));
    }
    if (errno == ECONNRESET || errno == EPIPE) {
      reset(peer_, is_orphan_);
    }
    if (errno != EAGAIN) {
      wrong(fmt::format("error on a socket: {}", std::strerror(errno)));
    }
    if (pollfd entry{socket_.get(), event, 0}; whim.one_in(2)) {
      ::poll(&entry, 1, -1);
    } else {
      await_in_epoll(socket_.get(), event);
    }
  }
}

void Connection::send(std::size_t size) {
  for (const std::uint64_t end = out_.offset + size; out_.offset < end;) {
    const Bytes bytes =
        Bytes(out_.buffer).first(std::min(end - out_.offset, out_.whim.size(kLargestCall)));
    test::fill(bytes, out_.seed, out_.offset);
    out_.offset += transfer(POLLOUT, out_.whim, [&](int flags) {
      return ::send(socket_.get(), bytes.data(), bytes.size(), flags | MSG_NOSIGNAL);
    });
    out_.whim.dawdle();
  }
}

void Connection::receive(std::size_t size) {
  for (const std::uint64_t end = in_.offset + size; in_.offset < end;) {
    const std::size_t wanted = std::min(end - in_.offset, in_.whim.size(kLargestCall));
    const std::size_t got = transfer(POLLIN, in_.whim, [&](int flags) {
      return ::recv(socket_.get(), in_.buffer.data(), wanted, flags);
    });
    insist_on_pattern(Bytes(in_.buffer).first(got), in_.seed, in_.offset, "a socket's stream");
    in_.offset += got;
    in_.whim.dawdle();
  }
}

void Connection::tell(std::uint64_t word) {
  for (ConstBytes left = bytes_of(word); !left.empty();) {
    left = left.subspan(transfer(POLLOUT, out_.whim, [&](int flags) {
      return ::send(socket_.get(), left.data(), left.size(), flags | MSG_NOSIGNAL);
    }));
  }
}

std::uint64_t Connection::hear() {
  std::uint64_t word = 0;
  for (Bytes left = writable_bytes_of(word); !left.empty();) {
    left = left.subspan(transfer(POLLIN, in_.whim, [&](int flags) {
      return ::recv(socket_.get(), left.data(), left.size(), flags);
    }));
  }
  return word;
}

void Connection::shut_down() const { ::shutdown(socket_.get(), SHUT_WR); }

void Connection::await_end() {
  if (::recv(socket_.get(), in_.buffer.data(), 1, 0) > 0) {
    wrong("bytes in a socket's stream, after its last");
  }
}

}  // namespace porpoise::chaos
