// OpenCL's error numbers, in words.
#pragma once

#include "accel/runner/opencl.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel::opencl {

/// Those that a package or a request can cause have their names.
inline std::string status_text(cl_int status) {
#define PORPOISE_NAME(code) \
  case code:                \
    return #code;
  switch (status) {
    PORPOISE_NAME(CL_BUILD_PROGRAM_FAILURE)
    PORPOISE_NAME(CL_COMPILER_NOT_AVAILABLE)
    PORPOISE_NAME(CL_DEVICE_NOT_AVAILABLE)
    PORPOISE_NAME(CL_INVALID_ARG_SIZE)
    PORPOISE_NAME(CL_INVALID_ARG_VALUE)
    PORPOISE_NAME(CL_INVALID_BINARY)
    PORPOISE_NAME(CL_INVALID_BUFFER_SIZE)
    PORPOISE_NAME(CL_INVALID_BUILD_OPTIONS)
    PORPOISE_NAME(CL_INVALID_GLOBAL_WORK_SIZE)
    PORPOISE_NAME(CL_INVALID_KERNEL_NAME)
    PORPOISE_NAME(CL_INVALID_MEM_OBJECT)
    PORPOISE_NAME(CL_INVALID_WORK_GROUP_SIZE)
    PORPOISE_NAME(CL_INVALID_WORK_ITEM_SIZE)
    PORPOISE_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE)
    PORPOISE_NAME(CL_OUT_OF_HOST_MEMORY)
    PORPOISE_NAME(CL_OUT_OF_RESOURCES)
    default:
      return fmt::format("OpenCL error {}", status);
  }
#undef PORPOISE_NAME
}

inline Result<> check(cl_int status, Errc code, std::string_view action) {
  return status == CL_SUCCESS ? Result<>()
                              : fail(code, "the driver cannot {}: {}", action, status_text(status));
}

}  // namespace porpoise::accel::opencl
