// Where a request's arrays lie while they cross the fabric. Both ends work that out alike.
#pragma once

#include "accel/format/manifest.hpp"

namespace porpoise::accel {

struct Operand {
  std::uint64_t length = 0;  ///< Of an array.
  std::string value{};       ///< A scalar, in its parameter's type.
  auto fields() { return std::tie(length, value); }
};

/// The arrays that are read lie in one block, and those that are written in another.
struct Layout {
  struct Place {
    std::size_t size = 0;
    std::size_t in_inputs = 0;
    std::size_t in_outputs = 0;
  };

  std::vector<Place> places{};  ///< By parameter.
  std::size_t input_bytes = 0;
  std::size_t output_bytes = 0;
  std::vector<std::size_t> work{};
};

/// Fails unless the operands are as the manifest says.
Result<Layout> lay_out(const Kernel& kernel, std::span<const Operand> operands);

/// An integer of any type, and whether it is below zero. It is then in two's complement.
struct Integer {
  std::uint64_t bits = 0;
  bool is_negative = false;

  static std::optional<Integer> read(Type type, std::string_view value);
  [[nodiscard]] bool fits(Type type) const;
  [[nodiscard]] std::string text() const;
};

}  // namespace porpoise::accel
