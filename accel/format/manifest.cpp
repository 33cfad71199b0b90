#include "accel/format/manifest.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <array>

namespace porpoise::accel {
namespace {

constexpr std::array<std::pair<std::string_view, Type>, 10> kNumbers{{
    {"char", Type::of<std::int8_t>()},
    {"uchar", Type::of<std::uint8_t>()},
    {"short", Type::of<std::int16_t>()},
    {"ushort", Type::of<std::uint16_t>()},
    {"int", Type::of<std::int32_t>()},
    {"uint", Type::of<std::uint32_t>()},
    {"long", Type::of<std::int64_t>()},
    {"ulong", Type::of<std::uint64_t>()},
    {"float", Type::of<float>()},
    {"double", Type::of<double>()},
}};

bool matches(const std::string& pattern, const std::string& text) {
  return pattern == text || ::fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

/// Each as how many digits it has, and those, since it may have any number of them.
std::vector<std::pair<std::size_t, std::string_view>> numbers_of(std::string_view version) {
  std::vector<std::pair<std::size_t, std::string_view>> numbers;
  while (!version.empty()) {
    std::string_view digits = version.substr(0, version.find('.'));
    version.remove_prefix(std::min(digits.size() + 1, version.size()));
    digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
    numbers.emplace_back(digits.size(), digits);
  }
  return numbers;
}

}  // namespace

const Kernel* Manifest::find(std::string_view kernel) const {
  const auto found = std::ranges::find(kernels, kernel, &Kernel::name);
  return found != kernels.end() ? &*found : nullptr;
}

bool Manifest::suits(const local::DeviceStatus& device) const {
  return matches(devices.name, device.name) && matches(devices.vendor, device.vendor) &&
         matches(devices.platform, device.platform) && matches(devices.type, device.type);
}

std::optional<Type> type_named(std::string_view name) {
  const auto* const found =
      std::ranges::find_if(kNumbers, [&](const auto& each) { return each.first == name; });
  return found != kNumbers.end() ? std::optional(found->second) : std::nullopt;
}

std::string name_of(Type type) {
  const auto* const found =
      std::ranges::find_if(kNumbers, [&](const auto& each) { return each.second == type; });
  return found != kNumbers.end() ? std::string(found->first)
                                 : fmt::format("{}-byte record", type.size);
}

std::string signature_of(const Kernel& kernel) {
  std::string list;
  for (const Parameter& each : kernel.parameters) {
    list += fmt::format("{}{}{}{}{} {}{}", list.empty() ? "" : ", ", each.is_read() ? "in" : "",
                        each.is_written() ? "out" : "", each.is_array() ? " " : "", each.type_name,
                        each.name, each.is_array() ? "[]" : "");
  }
  return fmt::format("{}({})", kernel.name, list);
}

bool is_older(const std::string& version, const std::string& other) {
  return numbers_of(version) < numbers_of(other);
}

}  // namespace porpoise::accel
