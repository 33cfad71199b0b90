// Frames straight on Ethernet, received through a ring that the kernel shares.
#pragma once

#include "sisci/fabric/eth/address.hpp"
#include "sisci/fabric/eth/protocol/batch.hpp"
#include "sisci/os/fork.hpp"
#include "sisci/os/region.hpp"

namespace porpoise::fabric::eth {

/// Only a process with CAP_NET_RAW can open one, and none is ever passed on. It never blocks.
class RawCarrier {
 public:
  struct Settings {
    std::uint32_t interface = 0;
    std::uint16_t ethertype = 0;
    std::uint16_t port = 0;  ///< Frames for any other are left to their own programs.
    std::size_t frame_size = 0;
    std::size_t ring_bytes = 0;
    /// A socket in the network that `interface` belongs to, which this process may not be in.
    int beside = -1;
  };

  struct Arrival {
    ConstBytes frame;
    MacAddress from;
  };

  static Result<std::unique_ptr<RawCarrier>> open(const Settings& settings);
  RawCarrier(os::Fd socket, const Settings& settings);

  /// Returns how many frames the kernel would not take.
  std::size_t send(const MacAddress& address, const Batch& batch) const noexcept;

  /// The next frame, which stays in the ring until release(). It makes no system call.
  [[nodiscard]] std::optional<Arrival> peek() const noexcept;
  void release() noexcept;

  /// An interface that goes down leaves an error, which keeps the descriptor ready until read.
  void clear_error() const noexcept;

  /// False for good once its interface has been removed.
  [[nodiscard]] bool is_bound() const noexcept;

  [[nodiscard]] std::size_t frame_size() const noexcept { return settings_.frame_size; }
  [[nodiscard]] std::size_t capacity() const noexcept { return slots_; }
  [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }

 private:
  Result<> start();
  [[nodiscard]] std::byte* slot() const noexcept;

  os::Lifeline socket_;
  Settings settings_;
  std::size_t slot_bytes_;
  std::size_t slots_;
  std::size_t next_ = 0;
  std::byte* next_slot_ = nullptr;
  os::Region ring_;
};

}  // namespace porpoise::fabric::eth
