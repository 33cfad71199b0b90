#include "accel/runner/opencl.hpp"

#include <bit>

#include "accel/runner/status.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::accel::opencl {
namespace {

constexpr std::size_t kMostPackagesLoaded = 32;
constexpr std::size_t kLongestDeviceText = 200;
constexpr std::size_t kLongestLog = std::size_t{8} << 10;

using Buffer = Owned<cl_mem, clReleaseMemObject>;

/// `query` takes a size, a place and where to put the size that is needed, as all of OpenCL's do.
template <class Value, class Query>
std::vector<Value> values_of(Query query) {
  std::size_t size = 0;
  query(0, nullptr, &size);
  std::vector<Value> values(size / sizeof(Value));
  return query(values.size() * sizeof(Value), values.data(), nullptr) == CL_SUCCESS
             ? values
             : std::vector<Value>();
}

template <class Query>
std::string text_of(Query query) {
  std::vector<char> letters = values_of<char>(query);
  letters.push_back(0);
  return letters.data();
}

std::string one_line(const std::string& text) {
  return printable(join(split(text), " "), kLongestDeviceText);
}

template <class Value>
Value device_value(cl_device_id device, cl_device_info what) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
  ::clGetDeviceInfo(device, what, sizeof(Value), &value, nullptr);
  return value;
}

std::vector<cl_device_id> all_devices() {
  std::array<cl_platform_id, local::kMostDevices> platforms{};
  cl_uint platform_count = 0;
  ::clGetPlatformIDs(platforms.size(), platforms.data(), &platform_count);
  std::vector<cl_device_id> all;
  for (std::size_t at = 0; at < std::min<std::size_t>(platform_count, platforms.size()); ++at) {
    std::array<cl_device_id, local::kMostDevices> devices{};
    cl_uint count = 0;
    if (::clGetDeviceIDs(platforms[at], CL_DEVICE_TYPE_ALL, devices.size(), devices.data(),
                         &count) == CL_SUCCESS) {
      all.insert(all.end(), devices.begin(),
                 devices.begin() + std::min<std::size_t>(count, devices.size()));
    }
  }
  all.resize(std::min(all.size(), local::kMostDevices));
  return all;
}

local::DeviceStatus describe(cl_device_id device, std::size_t index) {
  const auto type = device_value<cl_device_type>(device, CL_DEVICE_TYPE);
  auto* const platform = device_value<cl_platform_id>(device, CL_DEVICE_PLATFORM);
  return {.index = static_cast<std::uint8_t>(index),
          .name = one_line(text_of(std::bind_front(::clGetDeviceInfo, device, CL_DEVICE_NAME))),
          .vendor = one_line(text_of(std::bind_front(::clGetDeviceInfo, device, CL_DEVICE_VENDOR))),
          .platform =
              one_line(text_of(std::bind_front(::clGetPlatformInfo, platform, CL_PLATFORM_NAME))),
          .type = (type & CL_DEVICE_TYPE_GPU) != 0           ? "gpu"
                  : (type & CL_DEVICE_TYPE_CPU) != 0         ? "cpu"
                  : (type & CL_DEVICE_TYPE_ACCELERATOR) != 0 ? "accelerator"
                                                             : "custom",
          .memory = device_value<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)};
}

std::string build_log(cl_program program, cl_device_id device) {
  const std::string log =
      text_of(std::bind_front(::clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG));
  std::string shown;
  for (const std::string& line : split(log, "\r\n")) {
    if (shown.size() > kLongestLog) {
      return shown + "\n...";
    }
    shown += "\n" + printable(replace_all(line, "\t", " "));
  }
  return shown;
}

/// `type` is as the driver names it. A name of the code's own may stand for anything.
bool may_be(std::string_view type, const Parameter& parameter) {
  if (type.ends_with('*') != parameter.is_array()) {
    return false;
  }
  type = type.substr(0, type.find('*'));
  const std::string_view stem = type.substr(0, type.find_first_of("0123456789"));
  const std::optional<Type> number = type_named(stem);
  if (number && stem == type) {
    return number == parameter.type;
  }
  for (const std::uint32_t width : {2U, 3U, 4U, 8U, 16U}) {
    if (number && type.substr(stem.size()) == std::to_string(width)) {
      return parameter.type == Type{Type::Kind::record, number->size * std::bit_ceil(width)};
    }
  }
  return true;
}

/// A kernel that took a number for an address would crash, or worse.
Result<> check_parameters(cl_kernel kernel, const Kernel& manifest) {
  cl_uint count = 0;
  ::clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
  if (count != manifest.parameters.size()) {
    return fail(Errc::build_failed, "the function {} takes {} arguments, but the manifest lists {}",
                manifest.function, count, manifest.parameters.size());
  }
  for (cl_uint index = 0; index < count; ++index) {
    const Parameter& parameter = manifest.parameters[index];
    const std::string type =  // Empty if the driver has not kept it.
        text_of(std::bind_front(::clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_TYPE_NAME));
    cl_kernel_arg_address_qualifier space = 0;
    ::clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                         nullptr);
    if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
      return fail(Errc::build_failed, "'{}' is local in the function {}; declare it in the body",
                  parameter.name, manifest.function);
    }
    if (!type.empty() && !may_be(type, parameter)) {
      return fail(Errc::build_failed, "'{}' is a {} in the function {}, but a {}{} in the manifest",
                  parameter.name, printable(type, 100), manifest.function, parameter.type_name,
                  parameter.is_array() ? "*" : "");
    }
  }
  return {};
}

Result<Buffer> buffer_over(cl_context context, const Parameter& parameter, Bytes memory) {
  if (memory.empty()) {
    return Buffer();
  }
  cl_int status = CL_SUCCESS;
  const cl_mem_flags access = parameter.is_written() ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
  Buffer buffer(::clCreateBuffer(context, access | CL_MEM_USE_HOST_PTR, memory.size(),
                                 memory.data(), &status));
  TRY(check(status, Errc::out_of_memory,
            fmt::format("hold the {} of '{}'", size_text(memory.size()), parameter.name)));
  return buffer;
}

/// Mapping brings what the device has written into the host's memory.
cl_int enqueue_return(cl_command_queue queue, cl_mem buffer, std::size_t size) {
  cl_int status = CL_SUCCESS;
  void* const mapped = ::clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_READ, 0, size, 0,
                                            nullptr, nullptr, &status);
  return status != CL_SUCCESS
             ? status
             : ::clEnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr);
}

}  // namespace

Result<std::vector<local::DeviceStatus>> list_devices() {
  std::vector<local::DeviceStatus> devices;
  for (cl_device_id device : all_devices()) {
    devices.push_back(describe(device, devices.size()));
  }
  if (devices.empty()) {
    return fail(Errc::no_device,
                "the OpenCL loader finds no device; install the device's driver there, or "
                "pocl-opencl-icd to use its CPU");
  }
  return devices;
}

Result<Device> Device::open(std::size_t index, const std::string& name) {
  const std::vector<cl_device_id> all = all_devices();
  if (index >= all.size() || describe(all[index], index).name != name) {
    return fail(Errc::no_device,
                "user {} does not find '{}' there; see that the groups render or video may open it",
                ::geteuid(), name);
  }
  Device device;
  cl_int status = CL_SUCCESS;
  device.id_ = all[index];
  device.context_.reset(::clCreateContext(nullptr, 1, &device.id_, nullptr, nullptr, &status));
  TRY(check(status, Errc::no_device, "open the device"));
  device.queue_.reset(::clCreateCommandQueue(device.context_.get(), device.id_, 0, &status));
  TRY(check(status, Errc::no_device, "make a queue"));
  return device;
}

cl_kernel Device::kernel_for(const Execute& order) const {
  const auto package = std::ranges::find(packages_, order.checksum, &Package::checksum);
  return package != packages_.end() && package->kernels.contains(order.kernel.name)
             ? package->kernels.at(order.kernel.name).get()
             : nullptr;
}

bool Device::has_loaded(const Execute& order) const { return kernel_for(order) != nullptr; }

Result<Device::Program> Device::build(const Execute& order) const {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const os::Region code =
      TRY(os::Region::map(order.code, {.size = order.code.size, .access = Access::read}));
  std::string_view text(reinterpret_cast<const char*>(code.data()), order.code.size);
  text.remove_prefix(!order.is_binary && text.starts_with(kByteOrderMark) ? 3 : 0);
  const char* source = text.data();
  const auto* binary = reinterpret_cast<const unsigned char*>(source);
  const std::size_t size = text.size();
  cl_int status = CL_SUCCESS;
  Program program(
      order.is_binary
          ? ::clCreateProgramWithBinary(context_.get(), 1, &id_, &size, &binary, nullptr, &status)
          : ::clCreateProgramWithSource(context_.get(), 1, &source, &size, &status));
  TRY(check(status, Errc::build_failed, "read the package's code"));
  const std::string options = order.options + (order.is_binary ? "" : " -cl-kernel-arg-info");
  status = ::clBuildProgram(program.get(), 1, &id_, options.c_str(), nullptr, nullptr);
  if (status != CL_SUCCESS) {
    return fail(Errc::build_failed, "the package does not build ({}):{}", status_text(status),
                build_log(program.get(), id_));
  }
  return program;
}

Result<> Device::load(const Execute& order) {
  auto package = std::ranges::find(packages_, order.checksum, &Package::checksum);
  if (package == packages_.end()) {
    Program program = TRY(build(order));
    if (packages_.size() == kMostPackagesLoaded) {
      packages_.pop_back();
    }
    package = packages_.insert(packages_.begin(), {order.checksum, std::move(program)});
  }
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel, clReleaseKernel> kernel(
      ::clCreateKernel(package->program.get(), order.kernel.function.c_str(), &status));
  TRY(check(status, Errc::build_failed, "find the function " + order.kernel.function));
  TRY(check_parameters(kernel.get(), order.kernel));
  package->kernels[order.kernel.name] = std::move(kernel);
  return {};
}

Result<> Device::run(const Execute& order, const Layout& layout, std::span<const Bytes> arrays) {
  cl_kernel kernel = kernel_for(order);
  const std::vector<Parameter>& parameters = order.kernel.parameters;
  std::vector<Buffer> buffers;
  for (cl_uint index = 0; index < parameters.size(); ++index) {
    cl_mem buffer =
        buffers.emplace_back(TRY(buffer_over(context_.get(), parameters[index], arrays[index])))
            .get();
    const std::string& value = order.operands[index].value;
    TRY(check(parameters[index].is_array()
                  // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
                  ? ::clSetKernelArg(kernel, index, sizeof buffer, &buffer)
                  : ::clSetKernelArg(kernel, index, value.size(), value.data()),
              Errc::kernel_failed, "pass '" + parameters[index].name + "' as the manifest has it"));
  }
  const std::vector<std::size_t> group(order.kernel.group.begin(), order.kernel.group.end());
  cl_event started = nullptr;
  TRY(check(::clEnqueueNDRangeKernel(queue_.get(), kernel, static_cast<cl_uint>(layout.work.size()),
                                     nullptr, layout.work.data(),
                                     group.empty() ? nullptr : group.data(), 0, nullptr, &started),
            Errc::kernel_failed, "start the kernel"));
  const Owned<cl_event, clReleaseEvent> event(started);
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    if (buffers[index] && parameters[index].is_written()) {
      TRY(check(enqueue_return(queue_.get(), buffers[index].get(), arrays[index].size()),
                Errc::kernel_failed, "return the outputs"));
    }
  }
  TRY(check(::clFinish(queue_.get()), Errc::kernel_failed, "finish the kernel"));
  cl_int outcome = CL_COMPLETE;
  ::clGetEventInfo(started, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof outcome, &outcome, nullptr);
  return check(outcome, Errc::kernel_failed, "finish the kernel");
}

}  // namespace porpoise::accel::opencl
