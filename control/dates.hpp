// The calendar.
#pragma once

#include <cstdint>
#include <string>

namespace porpoise::control {

/// Since 1970.
std::int64_t unix_seconds();

/// Such as "2027-01-31".
std::string date_text(std::int64_t seconds);

}  // namespace porpoise::control
