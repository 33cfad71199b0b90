// The driver's word on links and lines, read without a system call.
#pragma once

#include <atomic>

#include "sisci/fabric/ntb/wire.hpp"
#include "sisci/os/barrier.hpp"

namespace porpoise::fabric::ntb {

class Monitor {
 public:
  static std::size_t size() noexcept { return canary_offset(PORPOISE_LOOPBACK); }

  Monitor(os::SharedFd fd, os::Region region) noexcept
      : fd_(std::move(fd)), region_(std::move(region)) {}

  [[nodiscard]] const os::SharedFd& descriptor() const noexcept { return fd_; }

  /// Odd while the link is down.
  [[nodiscard]] std::uint32_t link_changes(std::uint32_t link) const noexcept {
    // pairs with the release in the driver's go_up()
    return std::atomic_ref(status().link_changes[link]).load(std::memory_order_acquire);
  }

  [[nodiscard]] std::uint8_t line_state(std::uint32_t line) const noexcept {
    return std::atomic_ref(status().lines[line]).load(std::memory_order_acquire);
  }

  /// Reads across the link, behind all posted writes. False if they may not have arrived.
  [[nodiscard]] bool canary_lives(std::uint32_t link) const noexcept {
    const std::uint32_t canary =
        *reinterpret_cast<volatile std::uint32_t*>(region_.data() + canary_offset(link));
    os::device_fence();  // Later local loads must wait for the reply; pairs with the peer's fence.
    return canary == PORPOISE_CANARY;
  }

 private:
  static std::size_t canary_offset(std::uint32_t link) noexcept {
    return os::round_up_to_pages(sizeof(porpoise_status)) + link * os::page_size();
  }

  [[nodiscard]] porpoise_status& status() const noexcept {
    return *reinterpret_cast<porpoise_status*>(region_.data());
  }

  os::SharedFd fd_;
  os::Region region_;
};

}  // namespace porpoise::fabric::ntb
