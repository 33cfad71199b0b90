#include "control/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace porpoise {

void start_log(const std::string& name) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt(name));
}

void log_info(std::string_view text) { spdlog::info("{}", text); }
void log_warning(std::string_view text) { spdlog::warn("{}", text); }

}  // namespace porpoise
