#include "provider/engine/settings.hpp"

#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include "sisci/local/basics.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::provider {
namespace {

fi_provider* self = nullptr;
Settings current;

Result<std::chrono::seconds> parse_patience(std::string_view text) {
  constexpr unsigned kMost = 86400;
  const unsigned seconds = number_in<unsigned>(text).value_or(0);
  if (seconds == 0 || seconds > kMost) {
    return fail(Errc::invalid_argument, "'{}' is not a number of seconds from 1 to {}", text,
                kMost);
  }
  return std::chrono::seconds(seconds);
}

Result<AdapterNo> parse_adapter(std::string_view text) {
  const auto adapter = number_in<std::uint8_t>(text);
  if (!adapter || *adapter >= local::kMaxAdapters) {
    return fail(Errc::invalid_argument, "'{}' is not an adapter's number from 0 to {}", text,
                local::kMaxAdapters - 1);
  }
  return AdapterNo{*adapter};
}

template <class T, class Parse>
void load(const char* name, T& value, Parse parse, const char* help) {
  char* text = nullptr;
  fi_param_define(self, name, FI_PARAM_STRING, "%s", help);
  if (fi_param_get_str(self, name, &text) != 0) {
    return;
  }
  if (const auto parsed = parse(text)) {
    value = *parsed;
  } else {
    warn(fmt::format("the variable {} keeps its default: {}", name, parsed.error().message()));
  }
}

void write_log(fi_log_level level, const std::string& text) noexcept {
  if (fi_log_enabled(self, level, FI_LOG_EP_CTRL) != 0) {
    fi_log(self, level, FI_LOG_EP_CTRL, "provider", 0, "%s\n", text.c_str());
  }
}

}  // namespace

void load_settings(fi_provider& provider) {
  self = &provider;
  load("unexpected", current.unexpected_bytes, parse_size,
       "Memory for messages that come before their receive, for each endpoint (default: 64M)");
  load("patience", current.patience, parse_patience,
       "Seconds that a peer may be out of reach before operations with it fail (default: 30)");
  load("adapter", current.adapter, parse_adapter,
       "The adapter to use while its link is up (default: 0)");
  int yields = 1;
  fi_param_define(self, "yield", FI_PARAM_BOOL,
                  "Offer the CPU to others while polling finds nothing (default: yes)");
  current.yields = fi_param_get_bool(self, "yield", &yields) != 0 || yields != 0;
}

const Settings& settings() noexcept { return current; }

void warn(const std::string& text) noexcept { write_log(FI_LOG_WARN, text); }
void inform(const std::string& text) noexcept { write_log(FI_LOG_INFO, text); }

}  // namespace porpoise::provider
