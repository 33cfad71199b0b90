// Matches a request's arguments with its kernel's parameters.
#pragma once

#include "accel/client/memory.hpp"
#include "accel/format/call.hpp"

namespace porpoise::accel::detail {

/// An array's bytes in one direction.
struct Transfer {
  Memory* vector = nullptr;
  std::size_t in_vector = 0;
  std::size_t in_block = 0;
  std::size_t size = 0;
};

/// It must not outlive its request.
struct Binding {
  std::vector<Operand> operands{};
  std::vector<Transfer> inputs{};
  std::vector<Transfer> outputs{};
  std::size_t input_bytes = 0;
  std::size_t output_bytes = 0;
};

/// The error says what the kernel takes. `owner` is as in Memory.
Result<Binding> bind(const Kernel& kernel, const Request& request, std::uint64_t owner);

}  // namespace porpoise::accel::detail
