// The node manager's hold on the porpoise_ntb driver.
#pragma once

#include "sisci/fabric/ntb/wire.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr::ntb {

/// The driver's number for a device, which need not be its adapter number.
enum class Slot : std::uint32_t {};

/// The cards of one adapter. A host in a chain or a ring has one towards each neighbour.
using Slots = std::vector<Slot>;

class Driver {
 public:
  /// Becomes the host's one manager.
  static Result<std::unique_ptr<Driver>> claim(os::EventLoop& loop, NodeId node);
  explicit Driver(os::Fd device) : device_(std::move(device)) {}

  /// An ioctl: -1 with errno set, or else its result.
  template <class Argument>
  int call(unsigned long request, Argument* argument) const {
    return ::ioctl(device_.get(), request, argument);
  }

  [[nodiscard]] Result<porpoise_pool_info> pool() const;

  /// Nothing if no device has had the slot.
  [[nodiscard]] std::optional<porpoise_adapter_info> adapter(Slot slot) const;

  /// One for all programs. Null if we are out of descriptors.
  [[nodiscard]] os::SharedFd monitor();

  /// The handlers run from the loop, and from take_events(). They must outlive both.
  void on_freed(std::function<void(std::uint64_t block)> handler) {
    on_freed_ = std::move(handler);
  }
  void on_links_changed(std::function<void()> handler) { on_links_.push_back(std::move(handler)); }
  void take_events();

 private:
  os::Fd device_;
  os::SharedFd monitor_;
  std::function<void(std::uint64_t)> on_freed_;
  std::vector<std::function<void()>> on_links_;
  os::EventLoop::Watch watch_;
};

}  // namespace porpoise::nodemgr::ntb
