#include "nodemgr/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr {

void start_log(NodeId node) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt(fmt::format("node {}", number(node))));
}

void log_info(std::string_view text) { spdlog::info("{}", text); }
void log_warning(std::string_view text) { spdlog::warn("{}", text); }

}  // namespace porpoise::nodemgr
