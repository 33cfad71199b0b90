#include "accel/client/binding.hpp"

#include <cstring>

#include "accel/client/insider.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

template <class Real>
std::string bytes_of_real(const Argument& argument) {
  float narrow = 0;
  double wide = 0;
  const bool is_narrow = argument.type.size == sizeof narrow;
  std::memcpy(is_narrow ? static_cast<void*>(&narrow) : &wide, argument.value.data(),
              argument.type.size);
  const Real real = is_narrow ? static_cast<Real>(narrow) : static_cast<Real>(wide);
  return {reinterpret_cast<const char*>(&real), sizeof real};
}

bool is_real(Type type) { return type == Type::of<float>() || type == Type::of<double>(); }

bool is_integer(Type type) {
  return type.kind == Type::Kind::signed_integer || type.kind == Type::Kind::unsigned_integer;
}

/// A manifest's record is anything of its size.
bool is_alike(Type wanted, Type given) {
  return wanted == given || (wanted.kind == Type::Kind::record && wanted.size == given.size);
}

std::string type_text(const Parameter& parameter) {
  return parameter.type.kind == Type::Kind::record
             ? fmt::format("{} ({} bytes)", parameter.type_name, parameter.type.size)
             : parameter.type_name;
}

Result<Operand> scalar_operand(const Parameter& parameter, const Argument& argument) {
  if (is_alike(parameter.type, argument.type)) {
    return Operand{.value = argument.value};
  }
  if (is_real(parameter.type) && is_real(argument.type)) {
    return Operand{.value = parameter.type.size == sizeof(float) ? bytes_of_real<float>(argument)
                                                                 : bytes_of_real<double>(argument)};
  }
  const std::optional<Integer> integer = Integer::read(argument.type, argument.value);
  if (!integer || !is_integer(parameter.type)) {
    return fail(Errc::invalid_argument, "'{}' must be a {}, not a {}", parameter.name,
                type_text(parameter), name_of(argument.type));
  }
  if (!integer->fits(parameter.type)) {
    return fail(Errc::invalid_argument, "'{}' is a {}, which cannot hold {}", parameter.name,
                parameter.type_name, integer->text());
  }
  return Operand{.value = {reinterpret_cast<const char*>(&integer->bits),
                           std::min<std::size_t>(parameter.type.size, sizeof integer->bits)}};
}

Result<Operand> array_operand(const Parameter& parameter, const Argument& argument,
                              std::uint64_t owner) {
  if (!argument.memory || argument.memory->owner() != owner) {
    return fail(Errc::invalid_argument,
                "the vector for '{}' is another Pool's, or has been moved from", parameter.name);
  }
  if (!is_alike(parameter.type, argument.type)) {
    return fail(Errc::invalid_argument, "'{}' must be a vector of {}, not of {}", parameter.name,
                type_text(parameter), name_of(argument.type));
  }
  if (parameter.is_written() && argument.is_const) {
    return fail(Errc::invalid_argument, "'{}' is written, so its vector must not be const",
                parameter.name);
  }
  const std::size_t length = argument.memory->bytes().size() / argument.type.size;
  if (argument.first > length || argument.count.value_or(0) > length - argument.first) {
    return fail(Errc::invalid_argument, "the part for '{}' reaches past its vector's {} elements",
                parameter.name, length);
  }
  return Operand{.length = argument.count.value_or(length - argument.first)};
}

Result<Operand> operand_for(const Parameter& parameter, const Argument& argument,
                            std::uint64_t owner) {
  if (parameter.is_array() != argument.value.empty()) {
    return fail(Errc::invalid_argument, "'{}' must be a {}", parameter.name,
                parameter.is_array() ? "vector, not a scalar" : "scalar, not a vector");
  }
  return parameter.is_array() ? array_operand(parameter, argument, owner)
                              : scalar_operand(parameter, argument);
}

Result<Binding> bind_arguments(const Kernel& kernel, std::span<const Argument> arguments,
                               std::uint64_t owner) {
  Binding binding{.operands = std::vector<Operand>(arguments.size())};
  // If the counts differ, lay_out() says so.
  for (std::size_t index = 0;
       arguments.size() == kernel.parameters.size() && index < arguments.size(); ++index) {
    binding.operands[index] = TRY(operand_for(kernel.parameters[index], arguments[index], owner));
  }
  const Layout layout = TRY(lay_out(kernel, binding.operands));
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Layout::Place& place = layout.places[index];
    Memory* const vector = arguments[index].memory.get();
    const std::size_t start = arguments[index].first * arguments[index].type.size;
    if (place.size != 0 && kernel.parameters[index].is_read()) {
      binding.inputs.push_back({vector, start, place.in_inputs, place.size});
    }
    if (place.size != 0 && kernel.parameters[index].is_written()) {
      binding.outputs.push_back({vector, start, place.in_outputs, place.size});
    }
  }
  binding.input_bytes = layout.input_bytes;
  binding.output_bytes = layout.output_bytes;
  return binding;
}

}  // namespace

Result<Binding> bind(const Kernel& kernel, const Request& request, std::uint64_t owner) {
  return bind_arguments(kernel, Insider::arguments(request), owner)
      .map_error([&](const Error& error) {
        return Error(error.code(), fmt::format("wrong arguments for {}: {}; the manifest has {}",
                                               Insider::accelerator(request), error.message(),
                                               signature_of(kernel)));
      });
}

}  // namespace porpoise::accel::detail
