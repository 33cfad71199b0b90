// The library's way into a Request.
#pragma once

#include <porpoise/accel.hpp>

namespace porpoise::accel::detail {

struct Insider {
  static const std::string& accelerator(const Request& request) { return request.accelerator_; }
  static const std::string& version(const Request& request) { return request.version_; }
  static std::optional<DeviceId> device(const Request& request) { return request.device_; }
  static std::span<const Argument> arguments(const Request& request) { return request.arguments_; }
};

}  // namespace porpoise::accel::detail
