// Text that comes from elsewhere.
#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace porpoise {

/// Valid UTF-8 with no control character, of about `limit` bytes at most. So it is one line in a
/// log, does nothing to a terminal, and fits a Protobuf string.
std::string printable(std::string_view text, std::size_t limit = 1000);

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

/// The number that is all of `text`, if it fits. An integer may be given a base.
template <class Number>
std::optional<Number> number_in(std::string_view text, auto... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// The parts between any of `separators`, except for empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators = " \t\r\n");
std::string join(std::span<const std::string> parts, std::string_view separator);

std::string replace_all(std::string text, std::string_view old, std::string_view replacement);

}  // namespace porpoise
