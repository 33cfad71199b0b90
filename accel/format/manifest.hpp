// What a package says of itself, as the network manager has read it from package.toml.
// The order of fields is a wire format.
#pragma once

#include <porpoise/accel.hpp>

#include "sisci/local/pool_messages.hpp"

namespace porpoise::accel {

using detail::Type;

constexpr std::uint32_t kManifestVersion = 1;
constexpr const char* kManifestFile = "package.toml";
constexpr std::size_t kLargestManifest = std::size_t{256} << 10;
constexpr std::size_t kLargestCode = std::size_t{1} << 30;
constexpr std::size_t kMostKernels = 64;
constexpr std::size_t kMostParameters = 64;
constexpr std::size_t kLargestScalar = 128;
/// Longer ones are cut short, so that all of a package's fit one message.
constexpr std::size_t kLongestSignature = 400;

/// Which way an argument's bytes go.
enum class Flow : std::uint8_t { scalar, read, write, read_write };

/// A number that follows from a request's arguments.
struct Product {
  std::uint64_t constant = 1;
  /// Each stands for an integer's value, or an array's length.
  std::vector<std::uint8_t> arguments{};
  auto fields() { return std::tie(constant, arguments); }
};

struct Parameter {
  std::string name{};
  std::string type_name{};  ///< Of an array, that of its elements.
  Type type{};
  Flow flow{};
  std::optional<Product> length{};

  [[nodiscard]] bool is_array() const { return flow != Flow::scalar; }
  [[nodiscard]] bool is_read() const { return flow == Flow::read || flow == Flow::read_write; }
  [[nodiscard]] bool is_written() const { return flow == Flow::write || flow == Flow::read_write; }
  auto fields() { return std::tie(name, type_name, type.kind, type.size, flow, length); }
};

struct Kernel {
  std::string name{};
  std::string function{};
  std::uint32_t time_limit_ms = 60'000;
  std::vector<Parameter> parameters{};
  std::vector<Product> work{};         ///< Items in each dimension. None for a single one.
  std::vector<std::uint32_t> group{};  ///< None leaves it to the driver.
  auto fields() { return std::tie(name, function, time_limit_ms, parameters, work, group); }
};

/// Patterns as the shell has them, in which letter case does not count.
struct DeviceFilter {
  std::string name = "*";
  std::string vendor = "*";
  std::string platform = "*";
  std::string type = "*";
  auto fields() { return std::tie(name, vendor, platform, type); }
};

struct Manifest {
  std::uint32_t format = kManifestVersion;
  std::string name{};
  std::string version{};
  std::string description{};
  std::string file{};  ///< With the code, as seen from the manifest's folder.
  bool is_binary = false;
  std::string options{};
  std::string sha256{};  ///< Of the code. Once installed, it is known even if it was not stated.
  DeviceFilter devices{};
  std::vector<Kernel> kernels{};

  [[nodiscard]] const Kernel* find(std::string_view kernel) const;
  [[nodiscard]] bool suits(const local::DeviceStatus& device) const;
  auto fields() {
    return std::tie(format, name, version, description, file, is_binary, options, sha256, devices,
                    kernels);
  }
};

/// One of OpenCL C's numbers, such as "uint".
std::optional<Type> type_named(std::string_view name);
/// Such as "uint", or "12-byte record".
std::string name_of(Type type);

/// Such as "add(in float a[], out float sum[], uint n)".
std::string signature_of(const Kernel& kernel);

/// Compares number by number, so that 1.10 comes after 1.9.
bool is_older(const std::string& version, const std::string& other);

}  // namespace porpoise::accel
