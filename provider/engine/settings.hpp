// The provider's variables, which `fi_info -e` lists, and its share of libfabric's log.
#pragma once

#include <chrono>
#include <porpoise/types.hpp>
#include <string>

struct fi_provider;

namespace porpoise::provider {

struct Settings {
  std::size_t unexpected_bytes = std::size_t{64} << 20;
  std::chrono::seconds patience{30};
  AdapterNo adapter{};
  bool yields = true;
};

/// Call once, when the library is loaded. A variable that makes no sense is passed over aloud.
void load_settings(fi_provider& provider);
const Settings& settings() noexcept;

/// Shown with FI_LOG_LEVEL=warn.
void warn(const std::string& text) noexcept;
/// Shown with FI_LOG_LEVEL=info.
void inform(const std::string& text) noexcept;

}  // namespace porpoise::provider
