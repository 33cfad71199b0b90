// toml++ limits how deep values nest, but not keys. It recurses on those, until the stack ends.
#pragma once

#include <optional>
#include <string_view>

namespace porpoise::networkmgr {

/// Outside of strings and comments. No key can be deeper than the file has such dots.
constexpr std::size_t kMostDots = 1000;

/// The line with the dot that is one too many, if there is one.
std::optional<std::size_t> line_of_excess_dot(std::string_view toml);

}  // namespace porpoise::networkmgr
