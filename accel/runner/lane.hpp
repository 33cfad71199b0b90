// A runner's end of a lane.
#pragma once

#include <mutex>

#include "accel/runner/opencl.hpp"

namespace porpoise::accel {

/// What a runner's lanes share.
struct Workbench {
  Result<Session> session;
  Result<opencl::Device> device;
  /// Never contended, since the worker gives the device to one lane at a time.
  std::mutex device_mutex{};
};

/// Returns when the lane has ended, and has told the worker of any failure.
void serve_lane(Workbench& bench, const ServeLane& order);

}  // namespace porpoise::accel
