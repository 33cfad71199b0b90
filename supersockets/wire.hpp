// What a preloaded program and its broker say to each other. Neither waits for the other to listen.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

#include "sisci/os/fd.hpp"
#include "supersockets/endpoint.hpp"
#include "supersockets/reason.hpp"

namespace porpoise::sockets {

/// Of these messages, and of the layouts in stream/ and flow/.
constexpr std::uint16_t kWireVersion = 1;
constexpr std::string_view kBrokerExtension = "ssocks";
constexpr std::size_t kMaxRulesBytes = 1024;

/// A program's threads share this many doorbells.
constexpr std::size_t kBells = 8;

/// A program's own name for one of its sockets, or for one flow of a UDP socket.
enum class SocketId : std::uint64_t {};

/// What is on offer: an end of a TCP connection, or of the datagrams from one socket to another.
enum class Role : std::uint8_t { stream, sender, receiver };

constexpr Role opposite(Role role) noexcept {
  return role == Role::sender ? Role::receiver : role == Role::receiver ? Role::sender : role;
}

struct Message {
  /// Each offer and each eviction is answered by exactly one `ended`.
  ///
  /// A UDP socket is never sent, since its port must be free once it is closed. An O_PATH
  /// descriptor stands for it, and `route` says which of its flows is meant. In its offer, netlink
  /// sockets for sock_diag and for routes come before the probe. Its lease has no control block.
  enum class Kind : std::uint8_t {
    // From the program.
    hello,    ///< Brings the Mailbox. The program's own rules follow as text.
    offer,    ///< Brings the socket, the eventfd `bell`, and perhaps a UDP socket for probes.
    list,     ///< Brings a socket that stays on TCP for `reason`, only to be shown.
    release,  ///< Ends an offer or a lease. With Reason::closed, the listing too.
    evict,    ///< Brings a socket, whose lease in another process is to end.
    // From the broker.
    lease,       ///< Brings the control block, the inbox, the far inbox and the far bell's pull.
    leaving,     ///< The lease is slow to end, so waiters should look at it again.
    ended,       ///< The broker has let go of the socket, and all bytes are on TCP.
    reconsider,  ///< The switch or the rules have changed.
    knock,       ///< To an eager program: a sender waits for whoever receives on `route`.
  };

  std::uint16_t version = kWireVersion;
  Kind kind{};
  Reason reason{};
  std::uint8_t bell = 0;
  std::uint8_t coherent = 0;
  Role role{};
  std::uint8_t is_eager = 0;
  SocketId id{};
  std::uint64_t pull_name = 0;  ///< Equal for equal pulls.
  std::uint32_t pull_request = 0;
  std::uint32_t window = 0;
  std::uint32_t far_window = 0;
  std::uint32_t spin_nanoseconds = 0;
  Route route{};
  std::uint32_t reserved = 0;
};
static_assert(sizeof(Message) == 80);

/// Lets a busy program see that it has mail without a system call. Only the broker writes it.
struct Mailbox {
  std::atomic<std::uint64_t> sent;
};

struct Mail {
  Message message;
  std::array<os::Fd, 5> fds;  ///< Empty where one was not sent, or could not be received.
};

/// Returns 0 or an errno. Negative descriptors at the end are left out.
int send_mail(int socket, const Message& message, std::span<const int> fds = {},
              std::string_view text = {});

/// Returns 0, EAGAIN, EPIPE at the end, or EPROTO. `text` is cut to what came.
int receive_mail(int socket, Mail& mail, std::span<char>& text);

}  // namespace porpoise::sockets
