// Text that comes from elsewhere, and times.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace porpoise::control {

/// Valid UTF-8 with no control character, of about `limit` bytes at most. So it is one line in a
/// log, does nothing to a terminal, and fits a Protobuf string.
std::string printable(std::string_view text, std::size_t limit = 1000);

std::string lower_case(std::string_view text);

/// The parts between any of `separators`, except for empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators = " \t\r\n");
std::string join(std::span<const std::string> parts, std::string_view separator);

std::string replace_all(std::string text, std::string_view old, std::string_view replacement);

/// Since 1970.
std::int64_t unix_seconds();

/// Such as "2027-01-31".
std::string date_text(std::int64_t seconds);

}  // namespace porpoise::control
