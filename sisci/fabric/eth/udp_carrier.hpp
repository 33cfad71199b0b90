// Frames in UDP datagrams, one in each.
#pragma once

#include "sisci/fabric/eth/address.hpp"
#include "sisci/fabric/eth/protocol/batch.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/fork.hpp"

namespace porpoise::fabric::eth {

/// It never blocks, and is no cancellation point.
class UdpCarrier {
 public:
  /// Binds `socket`, to a free port if `port` is zero.
  static Result<std::unique_ptr<UdpCarrier>> open(os::SharedFd socket, const IpAddress& address,
                                                  std::uint16_t port);
  explicit UdpCarrier(os::SharedFd socket);

  /// Returns how many frames the kernel would not take.
  std::size_t send(const IpAddress& address, std::uint16_t port, const Batch& batch) noexcept;

  /// A row of frames, valid until the next call. Nothing if none has come.
  std::optional<ConstBytes> receive(SocketAddress* from = nullptr) noexcept;

  /// How many frames the kernel keeps for us.
  [[nodiscard]] std::size_t capacity(std::size_t frame_size) const noexcept;
  [[nodiscard]] std::size_t buffer_bytes() const noexcept { return buffer_bytes_; }
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }
  [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }

 private:
  using Frames = std::span<const Batch::Entry>;

  /// All but the last frame of `run` have one size.
  bool send_run(SocketAddress& to, Frames run) const noexcept;

  os::Lifeline socket_;  // So that no forked child keeps the port.
  int family_;
  std::size_t buffer_bytes_;
  std::uint16_t port_ = 0;
  bool can_segment_ = true;
  alignas(64) std::array<std::byte, 65536> buffer_{};
};

/// The value of an option at SOL_SOCKET, or zero.
template <class T>
T socket_option(int socket, int name) noexcept {
  T value{};
  socklen_t size = sizeof value;
  return ::getsockopt(socket, SOL_SOCKET, name, &value, &size) == 0 ? value : T{};
}

template <class T>
bool set_option(int socket, int level, int name, const T& value) noexcept {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

}  // namespace porpoise::fabric::eth
