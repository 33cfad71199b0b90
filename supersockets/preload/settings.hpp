// What the environment said as the program started. It may be cleared or overwritten later.
#pragma once

#include <optional>
#include <string>

#include "supersockets/preload/thread.hpp"

namespace porpoise::sockets {

struct Settings {
  bool eager = false;
  Duration eager_wait = std::chrono::milliseconds(25);
  std::optional<Duration> spin;  ///< Or else the broker's.
  std::string rules;
  std::string runtime_dir;
  std::string session_dir;
  std::string node;

  /// Says on stderr what it cannot use, and goes on without that.
  static Settings from_environment();

  /// Empty if there is no node to be found.
  [[nodiscard]] std::string broker_path() const;
};

/// Valid once the process has started; see process.hpp.
const Settings& settings() noexcept;
void load_settings();

}  // namespace porpoise::sockets
