#include "accel/format/call.hpp"

#include <bit>
#include <cstring>

#include "sisci/os/failure.hpp"

namespace porpoise::accel {
namespace {

// Drivers use the host's memory as it is only if it starts a page.
constexpr std::size_t kAlignment = 4096;
constexpr std::uint64_t kLargestCount = std::uint64_t{1} << 46;

Result<std::uint64_t> value_of(const Parameter& parameter, const Operand& operand) {
  if (parameter.is_array()) {
    return operand.length;
  }
  const std::optional<Integer> integer = Integer::read(parameter.type, operand.value);
  if (!integer || integer->is_negative) {
    return fail(Errc::invalid_argument, "'{}' is a size, so it must be an integer from 0 up",
                parameter.name);
  }
  return integer->bits;
}

Result<std::uint64_t> evaluate(const Product& product, const Kernel& kernel,
                               std::span<const Operand> operands) {
  std::uint64_t result = product.constant;
  for (const std::size_t index : product.arguments) {
    if (index >= operands.size()) {
      return fail(Errc::protocol_error, "the manifest names an argument that there is not");
    }
    const Parameter& parameter = kernel.parameters[index];
    const std::uint64_t factor = TRY(value_of(parameter, operands[index]));
    if (__builtin_mul_overflow(result, factor, &result) || result > kLargestCount) {
      return fail(Errc::invalid_argument, "'{}' is far too large, at {}", parameter.name, factor);
    }
  }
  return result;
}

std::string formula_of(const Product& product, const Kernel& kernel) {
  std::string text = product.constant != 1 ? std::to_string(product.constant) : "";
  for (const std::size_t index : product.arguments) {
    const Parameter& parameter = kernel.parameters[index];
    text += fmt::format("{}{}{}", text.empty() ? "" : " * ",
                        parameter.is_array() ? "the length of " : "", parameter.name);
  }
  return product.arguments.empty() ? "" : " (" + text + ")";
}

Result<std::size_t> size_of_array(const Kernel& kernel, std::span<const Operand> operands,
                                  std::size_t index) {
  const Parameter& parameter = kernel.parameters[index];
  const std::uint64_t length = operands[index].length;
  if (const std::uint64_t wanted =
          parameter.length ? TRY(evaluate(*parameter.length, kernel, operands)) : length;
      wanted != length) {
    return fail(Errc::invalid_argument, "'{}' must have {} elements{}, but has {}", parameter.name,
                wanted, formula_of(*parameter.length, kernel), length);
  }
  if (length > kLargestCount / std::max(parameter.type.size, 1U)) {
    return fail(Errc::invalid_argument, "'{}' is far too long, at {}", parameter.name, length);
  }
  return length * parameter.type.size;
}

Result<std::vector<std::size_t>> work_of(const Kernel& kernel, std::span<const Operand> operands) {
  std::vector<std::size_t> work;
  for (const Product& product : kernel.work) {
    const std::uint64_t items = TRY(evaluate(product, kernel, operands));
    const std::uint32_t group = work.size() < kernel.group.size() ? kernel.group[work.size()] : 1;
    if (group == 0 || items % group != 0) {
      return fail(Errc::invalid_argument, "it works in groups of {}, which do not divide {}{}",
                  group, items, formula_of(product, kernel));
    }
    work.push_back(items);
  }
  return work.empty() ? std::vector<std::size_t>{1} : work;
}

std::size_t append(std::size_t& block, std::size_t size) {
  return std::exchange(block, block + (size + kAlignment - 1) / kAlignment * kAlignment);
}

}  // namespace

Result<Layout> lay_out(const Kernel& kernel, std::span<const Operand> operands) {
  if (operands.size() != kernel.parameters.size()) {
    return fail(Errc::invalid_argument, "it takes {} arguments, not {}", kernel.parameters.size(),
                operands.size());
  }
  Layout layout;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Parameter& parameter = kernel.parameters[index];
    if (operands[index].value.size() != (parameter.is_array() ? 0 : parameter.type.size)) {
      return fail(Errc::invalid_argument, "'{}' has a value of another type", parameter.name);
    }
    const std::size_t size = parameter.is_array() ? TRY(size_of_array(kernel, operands, index)) : 0;
    layout.places.push_back({size, append(layout.input_bytes, parameter.is_read() ? size : 0),
                             append(layout.output_bytes, parameter.is_written() ? size : 0)});
  }
  layout.work = TRY(work_of(kernel, operands));
  return layout;
}

std::optional<Integer> Integer::read(Type type, std::string_view value) {
  const bool is_signed = type.kind == Type::Kind::signed_integer;
  if ((!is_signed && type.kind != Type::Kind::unsigned_integer) || value.empty() ||
      value.size() > sizeof(std::uint64_t)) {
    return std::nullopt;
  }
  const bool is_negative = is_signed && static_cast<signed char>(value.back()) < 0;
  Integer integer{is_negative ? UINT64_MAX : 0, is_negative};
  std::memcpy(&integer.bits, value.data(), value.size());
  return integer;
}

bool Integer::fits(Type type) const {
  const bool is_signed = type.kind == Type::Kind::signed_integer;
  const auto digits = static_cast<std::uint32_t>(std::bit_width(is_negative ? ~bits : bits));
  return (is_signed || !is_negative) && digits + (is_signed ? 1 : 0) <= 8 * type.size;
}

std::string Integer::text() const {
  return is_negative ? std::to_string(static_cast<std::int64_t>(bits)) : std::to_string(bits);
}

}  // namespace porpoise::accel
