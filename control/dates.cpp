#include "control/dates.hpp"

#include <array>
#include <chrono>
#include <ctime>

namespace porpoise::control {

std::int64_t unix_seconds() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::seconds(1);
}

std::string date_text(std::int64_t seconds) {
  const auto time = static_cast<std::time_t>(seconds);
  std::tm parts{};
  std::array<char, 32> text{};
  ::gmtime_r(&time, &parts);
  return {text.data(), std::strftime(text.data(), text.size(), "%F", &parts)};
}

}  // namespace porpoise::control
