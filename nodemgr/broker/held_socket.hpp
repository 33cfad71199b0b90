// The broker's duplicate of a socket that a program has made, and what the kernel says about it.
#pragma once

#include "sisci/os/unix_socket.hpp"
#include "supersockets/endpoint.hpp"

namespace porpoise::sockets {

/// A network namespace, anywhere in the cluster.
struct Place {
  std::string boot{};
  std::uint64_t network = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison that the compiler writes.
  friend auto operator<=>(const Place&, const Place&) = default;
  auto fields() { return std::tie(boot, network); }
};

class HeldSocket {
 public:
  HeldSocket() = default;
  explicit HeldSocket(os::Fd fd) noexcept : fd_(std::move(fd)) {}
  HeldSocket(HeldSocket&&) = default;
  HeldSocket& operator=(HeldSocket&&) = delete;
  ~HeldSocket() { drop(); }

  /// Never blocks, even if this is the last close of a socket that lingers.
  void drop();

  [[nodiscard]] int get() const noexcept { return fd_.get(); }
  [[nodiscard]] bool is_established() const;
  [[nodiscard]] std::uint64_t inode() const;

  /// Empty if the route does not name one connection there, or the kernel is too old to say.
  [[nodiscard]] std::optional<Place> place() const;

  [[nodiscard]] bool is_in_our_namespace() const;

  /// Whether only root or the cluster's owner can have chosen the addresses of its namespace, as
  /// far as we can tell when `user` has brought it.
  [[nodiscard]] bool is_vouched_for(uid_t user) const;

 private:
  os::Fd fd_;
};

}  // namespace porpoise::sockets
