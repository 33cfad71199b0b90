// An accelerator package's manifest, and the messages that a worker takes from programs.
#include "accel/format/messages.hpp"
#include "networkmgr/config/manifest.hpp"
#include "sisci/local/codec.hpp"
#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

constexpr const char* kEveryManifestKey = R"(format = 1
name = "com.example.math"
version = "1.2.0"
description = "All keys"
binary = "math.xclbin"
sha256 = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789ABCDEF"
options = "-D N=4"
[device]
name = "*u250*"
vendor = "x"
platform = "[a-z]*"
type = "accelerator"
[[kernel]]
name = "blend"
function = "blend_v2"
time_limit = 0.5
arguments = [
  { name = "a", type = "Pixel*", size = 3, access = "read", length = "3 * n * m" },
  { name = "b", type = "float*", access = "read_write", length = "a" },
  { name = "c", type = "uchar*", access = "write" },
  { name = "n", type = "int" },
  { name = "m", type = "ulong" },
]
work = ["n", "m", 2]
group = [4, 1, 2]
[[kernel]]
name = "idle"
)";

void check_layout(const accel::Kernel& kernel, std::span<const accel::Operand> operands) {
  const Result<accel::Layout> layout = lay_out(kernel, operands);
  for (std::size_t index = 0; layout && index < operands.size(); ++index) {
    const auto [size, in_inputs, in_outputs] = layout->places[index];
    const accel::Parameter& parameter = kernel.parameters[index];
    insist(!parameter.is_array() || size / parameter.type.size == operands[index].length,
           "an array has room for its elements");
    insist((!parameter.is_read() || in_inputs + size <= layout->input_bytes) &&
               (!parameter.is_written() || in_outputs + size <= layout->output_bytes),
           "an array lies within its block");
  }
}

void read_manifest(Input input) {
  const auto manifest = networkmgr::parse_manifest(input.rest(), accel::kManifestFile);
  if (!manifest) {
    return insist(std::string_view(manifest.error().message()).starts_with(accel::kManifestFile),
                  "a refusal names its file");
  }
  insist((manifest->name + manifest->version).find_first_of("/@") == std::string::npos &&
             !manifest->name.starts_with('.'),
         "a package's name and version make the name of a folder");
  insist(local::unpack<accel::Manifest>(local::pack(*manifest)).has_value(),
         "a worker can read a good manifest");
  std::ignore = manifest->suits({.name = "device"});
  for (const accel::Kernel& kernel : manifest->kernels) {
    insist(accel::encode(accel::Offer{kernel, {}, std::vector<accel::Bid>(local::kMostDevices)})
                   .bytes.size() <= accel::kLargestMessage,
           "an offer fits a message");
    std::vector<accel::Operand> operands;
    for (const accel::Parameter& parameter : kernel.parameters) {
      operands.push_back({0, std::string(parameter.is_array() ? 0 : parameter.type.size, 0)});
    }
    check_layout(kernel, operands);
  }
}

Seeds manifests() {
  return {kEveryManifestKey,
          "\xef\xbb\xbf"
          "format = 1\r\nname = 'a.b'\r\nversion = '1'\r\nsource = 's'\r\nkernel = [{name = 'k'}]"};
}

void decode_message(Input input) {
  static const accel::Kernel kKernel =
      networkmgr::parse_manifest(kEveryManifestKey, "").value().kernels.front();
  const os::Packet packet{std::string(input.rest())};
  if (const Result<accel::Message> message = accel::decode(packet)) {
    constexpr std::size_t kPastVersion = 2;  // A refusal may be of any version.
    insist(accel::encode(*message).bytes.substr(kPastVersion) == packet.bytes.substr(kPastVersion),
           "a message has one encoding");
    if (const auto* const run = std::get_if<accel::Run>(&*message)) {
      check_layout(kKernel, run->operands);
    }
  }
}

Seeds worker_messages() {
  const accel::Run run{{"checksum", "blend"}, {{24}, {24}, {7}, {0, raw(4)}, {0, raw(2UL)}}, 5};
  return {accel::encode(run).bytes, accel::encode(accel::OpenLane{}).bytes,
          accel::encode(accel::Offer{accel::Kernel{}}).bytes,
          accel::encode(accel::Inventory{.jobs = {{}}}).bytes};
}

}  // namespace

Target accel_manifest() { return {"accel_manifest", read_manifest, manifests}; }
Target accel_messages() { return {"accel_messages", decode_message, worker_messages}; }

}  // namespace porpoise::fuzz
