#include "networkmgr/config/nesting.hpp"

#include <algorithm>
#include <string>

namespace porpoise::networkmgr {
namespace {

/// The place after the string that starts at `start`.
std::size_t end_of_string(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const bool is_long = text.substr(start).starts_with(std::string(3, quote));
  const std::string_view mark = text.substr(start, is_long ? 3 : 1);
  std::size_t at = start + mark.size();
  while (at < text.size() && !text.substr(at).starts_with(mark)) {
    at += quote == '"' && text[at] == '\\' ? 2U : 1U;
  }
  // A long string may end in quotes of its own.
  return is_long ? text.find_first_not_of(quote, at) : at + 1;
}

}  // namespace

std::optional<std::size_t> line_of_excess_dot(std::string_view toml) {
  std::size_t dots = 0;
  for (std::size_t at = 0; (at = toml.find_first_of(".#\"'", at)) != std::string_view::npos;) {
    if (toml[at] != '.') {
      at = toml[at] == '#' ? toml.find('\n', at) : end_of_string(toml, at);
    } else if (++at, ++dots > kMostDots) {
      return 1 + std::count(toml.begin(), toml.begin() + at, '\n');
    }
  }
  return std::nullopt;
}

}  // namespace porpoise::networkmgr
