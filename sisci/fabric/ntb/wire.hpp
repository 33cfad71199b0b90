// What the library and the node managers of the ntb fabric share, beside the driver's interface.
//
// A ticket is one of the driver's lines, on which the managers have made their grants.
#pragma once

#include <sys/ioctl.h>

#include "driver/uapi/porpoise_ntb.h"
#include "sisci/os/region.hpp"

namespace porpoise::fabric::ntb {

constexpr std::string_view kName = "ntb";

static_assert(static_cast<int>(Access::none) == PORPOISE_ACCESS_NONE &&
              static_cast<int>(Access::read) == PORPOISE_ACCESS_READ &&
              static_cast<int>(Access::read_write) == PORPOISE_ACCESS_READ_WRITE);

/// An adapter's details for programs.
struct Details {
  std::uint32_t driver_version = PORPOISE_ABI_VERSION;
  os::SharedFd monitor{};
  std::uint32_t slots = 0;  ///< Bit n: the driver's device n is one of the adapter's cards.
  bool dma_engine = false;
  auto fields() { return std::tie(driver_version, monitor, slots, dma_engine); }
};

/// The memory behind a block or a view.
inline os::Memory memory_of(os::SharedFd fd, std::uint64_t size) {
  return {.fd = std::move(fd), .size = size, .fault_span = PORPOISE_FAULT_SPAN};
}

}  // namespace porpoise::fabric::ntb
