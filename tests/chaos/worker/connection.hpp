// A TCP connection that carries a checked stream each way.
#pragma once

#include <netinet/in.h>

#include "sisci/os/fd.hpp"
#include "tests/chaos/worker/crew.hpp"
#include "tests/rig/pattern.hpp"

namespace porpoise::chaos {

/// An address is IPV4:PORT.
os::Fd listen_at(const std::string& address);
/// Throws Abandoned if nobody listens.
os::Fd connect_to(const std::string& address);

/// One thread may send while another receives.
class Connection {
 public:
  static constexpr std::size_t kLargestCall = 128 * test::kKiB;

  /// Greets the other end. The one that has accepted passes no seed, and takes the other's.
  Connection(os::Fd socket, const Name& own, std::uint64_t seed = 0, std::uint64_t kind = 0);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  /// Says "entrusted" if the close has given up on the manager, which may have been mid-way.
  ~Connection();

  void send(std::size_t size);
  void receive(std::size_t size);
  /// A word outside the checked streams.
  void tell(std::uint64_t word);
  std::uint64_t hear();
  void shut_down() const;
  /// Fails if more bytes come. How it ends does not matter, since none is missing.
  void await_end();

  /// From now on the sender is one that dies with its bytes unread, and relies on its manager.
  void expect_orphan() { is_orphan_ = true; }

  [[nodiscard]] const Name& peer() const { return peer_; }
  [[nodiscard]] sockaddr_in peer_address() const { return peer_address_; }
  [[nodiscard]] std::uint64_t kind() const { return kind_; }

  Dice plan{0};  ///< Rolled alike at both ends.

 private:
  struct Direction {
    std::uint64_t seed = 0;
    std::uint64_t offset = 0;
    Dice whim{0};
    test::Buffer buffer = test::Buffer(kLargestCall);
  };

  /// Blocks in the call itself, in poll() or in epoll_wait().
  std::size_t transfer(short event, Dice& whim, const std::function<ssize_t(int flags)>& call);

  os::Fd socket_;
  Name peer_{};
  sockaddr_in peer_address_{};
  std::uint64_t kind_ = 0;
  Direction out_;
  Direction in_;
  bool is_orphan_ = false;
};

}  // namespace porpoise::chaos
