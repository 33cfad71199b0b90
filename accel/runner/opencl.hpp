// The devices that the OpenCL loader finds, and kernels on them.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <list>
#include <map>

#include "accel/format/messages.hpp"

namespace porpoise::accel::opencl {

/// In the order of their numbers. It fails if there is none.
Result<std::vector<local::DeviceStatus>> list_devices();

template <auto kRelease>
struct Releaser {
  void operator()(auto* object) const { kRelease(object); }
};

template <class Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

/// For one thread at a time.
class Device {
 public:
  /// `name` is what the worker has found at that number.
  static Result<Device> open(std::size_t index, const std::string& name);

  [[nodiscard]] bool has_loaded(const Execute& order) const;
  Result<> load(const Execute& order);

  /// `arrays` has each argument's memory. The kernel works on that in place, if the device can.
  Result<> run(const Execute& order, const Layout& layout, std::span<const Bytes> arrays);

 private:
  using Program = Owned<cl_program, clReleaseProgram>;

  struct Package {
    std::string checksum;
    Program program;
    std::map<std::string, Owned<cl_kernel, clReleaseKernel>> kernels{};
  };

  Result<Program> build(const Execute& order) const;
  [[nodiscard]] cl_kernel kernel_for(const Execute& order) const;

  cl_device_id id_ = nullptr;
  Owned<cl_context, clReleaseContext> context_;
  Owned<cl_command_queue, clReleaseCommandQueue> queue_;
  std::list<Package> packages_;  // The last that was loaded comes first.
};

}  // namespace porpoise::accel::opencl
