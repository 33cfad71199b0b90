// OpenCL at its best: everything is made once, and a call waits once.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <array>

#include "bench/accel/caller.hpp"
#include "sisci/os/region.hpp"

namespace porpoise::bench {
namespace {

void require(cl_int status) {
  if (status != CL_SUCCESS) {
    throw std::runtime_error("OpenCL error " + std::to_string(status));
  }
}

/// Its OpenCL objects last as long as the process.
class DirectCaller final : public Caller {
 public:
  DirectCaller(const std::string& source, Work work, Buffers buffers)
      : work_(work), is_copied_(buffers == Buffers::copied) {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    require(::clGetPlatformIDs(1, &platform, nullptr));
    require(::clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = ::clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    const char* text = source.c_str();
    cl_program program = ::clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    require(::clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    kernel_ = ::clCreateKernel(program, work.kernel(), nullptr);
    queue_ = ::clCreateCommandQueue(context, device, 0, nullptr);
    for (cl_uint index = 0; index < buffers_.size(); ++index) {
      memory_[index] = must(os::Region::anonymous(bytes()));
      buffers_[index] = ::clCreateBuffer(context, is_copied_ ? 0 : CL_MEM_USE_HOST_PTR, bytes(),
                                         is_copied_ ? nullptr : memory_[index].data(), nullptr);
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
      require(::clSetKernelArg(kernel_, index, sizeof(cl_mem), &buffers_[index]));
      if (work.is_matrix) {
        require(::clSetKernelArg(kernel_, 3 + index, sizeof work.side, &work.side));
      }
    }
  }

  std::span<float> array(std::size_t index) override {
    return {reinterpret_cast<float*>(memory_.at(index).data()), work_.length()};
  }

  std::chrono::nanoseconds call() override {
    for (std::size_t index = 0; is_copied_ && index < 2; ++index) {
      require(::clEnqueueWriteBuffer(queue_, buffers_[index], CL_FALSE, 0, bytes(),
                                     memory_[index].data(), 0, nullptr, nullptr));
    }
    const std::array<std::size_t, 2> items{work_.is_matrix ? work_.side : work_.length(),
                                           work_.side};
    require(::clEnqueueNDRangeKernel(queue_, kernel_, work_.is_matrix ? 2 : 1, nullptr,
                                     items.data(), nullptr, 0, nullptr, nullptr));
    if (is_copied_) {
      require(::clEnqueueReadBuffer(queue_, buffers_[2], CL_FALSE, 0, bytes(), memory_[2].data(), 0,
                                    nullptr, nullptr));
    }
    require(::clFinish(queue_));
    return {};
  }

 private:
  [[nodiscard]] std::size_t bytes() const { return work_.length() * sizeof(float); }

  Work work_;
  bool is_copied_;
  cl_kernel kernel_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::array<os::Region, 3> memory_;
  std::array<cl_mem, 3> buffers_{};
};

}  // namespace

std::unique_ptr<Caller> call_directly(const std::string& source, Work work, Buffers buffers) {
  return std::make_unique<DirectCaller>(source, work, buffers);
}

}  // namespace porpoise::bench
