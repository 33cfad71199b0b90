// A program's end of a lane, which carries one request after another to one device.
#pragma once

#include <porpoise/dma.hpp>

#include "accel/client/binding.hpp"
#include "accel/client/errand.hpp"
#include "accel/client/inquiry.hpp"

namespace porpoise::accel::detail {

/// For one thread at a time. After a failure it is of no more use.
///
/// Nobody else ever writes to a vector. Outputs wait in the landing until all have come, so a
/// runner that dies, or wakes up after it was given up, can spoil nothing.
class Lane {
 public:
  /// With room for `binding`, and claimed.
  static Result<std::unique_ptr<Lane>> open(const std::shared_ptr<const Caller>& caller,
                                            DeviceId device, const Binding& binding,
                                            const Errand& errand);
  Lane(Channel channel, std::shared_ptr<Memory> landing, DmaQueue queue)
      : channel_(std::move(channel)), landing_(std::move(landing)), queue_(std::move(queue)) {}

  /// For one whose far end may be dead.
  static void abandon(std::unique_ptr<Lane> lane, const Background& background);

  /// False if it has too little room, or the worker has ended it.
  bool claim(const Binding& binding);

  /// Returns the device's time.
  Result<std::chrono::nanoseconds> carry(const Binding& binding, Run run, Errand& errand);

 private:
  template <class Reply>
  Result<Reply> await(const Errand& errand);
  Result<> connect(const Session& session, DeviceId device, const Binding& binding,
                   const Errand& errand);
  Result<> push_inputs(const Binding& binding, const Errand& errand);

  Channel channel_;
  std::shared_ptr<Memory> landing_;
  std::optional<RemoteSegment> inbox_;
  std::size_t input_room_ = 0;
  DmaQueue queue_;  // Last, so that it stops first.
};

}  // namespace porpoise::accel::detail
