#include "tests/chaos/worker/datagrams.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <cstring>
#include <map>

namespace porpoise::chaos {
namespace {

constexpr std::size_t kMostDatagramBursts = 400;
constexpr std::size_t kMostInBurst = 24;
constexpr std::size_t kLargestPayload = 3000;
constexpr int kStragglerMilliseconds = 1000;

/// A datagram starts with one, whose high half is zero. The loss on eth tells frames by that.
using Serial = std::uint64_t;

class Post {
 public:
  explicit Post(Connection& connection)
      : connection_(connection), seed_(connection.plan.word()), peer_(connection.peer_address()) {
    sockaddr_in own{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {}, .sin_zero = {}};
    socklen_t size = sizeof own;
    if (::bind(socket_.get(), reinterpret_cast<sockaddr*>(&own), size) != 0 ||
        ::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&own), &size) != 0) {
      wrong(fmt::format("error in binding a UDP socket: {}", std::strerror(errno)));
    }
    connection.tell(own.sin_port);
    peer_.sin_port = static_cast<in_port_t>(connection.hear());
  }

  void send_burst() {
    for (const auto& [serial, size] : next_burst()) {
      std::memcpy(buffer_.data(), &serial, sizeof serial);
      test::fill(Bytes(buffer_).subspan(sizeof serial, size), seed_ + serial);
      // The receiver misses one that fails.
      ::sendto(socket_.get(), buffer_.data(), sizeof serial + size, 0,
               reinterpret_cast<const sockaddr*>(&peer_), sizeof peer_);
    }
    connection_.tell(0);
  }

  /// False if some have not come.
  bool receive_burst() {
    std::map<Serial, std::size_t> awaited = next_burst();
    connection_.hear();
    for (pollfd entry{socket_.get(), POLLIN, 0};
         !awaited.empty() && ::poll(&entry, 1, kStragglerMilliseconds) != 0;) {
      receive_one(awaited);
    }
    if (!awaited.empty()) {
      dropped(connection_.peer(), awaited.size());
    }
    return awaited.empty();
  }

 private:
  std::map<Serial, std::size_t> next_burst() {
    std::map<Serial, std::size_t> sizes;
    for (std::size_t left = connection_.plan.size(kMostInBurst); left > 0; --left) {
      sizes[++last_] = connection_.plan.size(kLargestPayload) - 1;
    }
    return sizes;
  }

  void receive_one(std::map<Serial, std::size_t>& awaited) {
    sockaddr_in source{};
    socklen_t source_size = sizeof source;
    const ssize_t got = ::recvfrom(socket_.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT,
                                   reinterpret_cast<sockaddr*>(&source), &source_size);
    // A straggler of another exchange may have been meant for an earlier owner of the port.
    if (got < 0 || source.sin_port != peer_.sin_port) {
      return;
    }
    Serial serial = 0;
    std::memcpy(&serial, buffer_.data(), sizeof serial);
    const auto entry = awaited.extract(serial);
    if (entry.empty() || static_cast<std::size_t>(got) != sizeof serial + entry.mapped()) {
      wrong(fmt::format("datagram: number {} of {} bytes is not awaited", serial, got));
    }
    insist_on_pattern(Bytes(buffer_).subspan(sizeof serial, entry.mapped()), seed_ + serial, 0,
                      "a datagram");
  }

  Connection& connection_;
  const std::uint64_t seed_;
  sockaddr_in peer_;
  os::Fd socket_{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  Serial last_ = 0;
  test::Buffer buffer_ = test::Buffer(2 * kLargestPayload);
};

}  // namespace

void trade_datagrams(Connection& connection, bool is_guest) {
  Post post(connection);
  bool is_sending = is_guest;
  for (std::size_t left = connection.plan.size(kMostDatagramBursts); left > 0; --left) {
    bool is_whole = false;
    if (std::exchange(is_sending, !is_sending)) {
      post.send_burst();
      is_whole = connection.hear() != 0;
    } else {
      is_whole = post.receive_burst();
      connection.tell(is_whole ? 1 : 0);
    }
    if (!is_whole) {
      throw Abandoned();
    }
    connection.plan.dawdle();
  }
}

}  // namespace porpoise::chaos
