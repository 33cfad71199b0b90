#include "sisci/c/call.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace porpoise::c {
namespace {

thread_local unsigned whole_calls = 0;

bool logs_failures() {
  const char* setting = ::secure_getenv("PORPOISE_SISCI_LOG");
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

void report_code(sci_error_t code, const char* cause, sci_error_t* error,
                 const char* function) noexcept {
  static const bool kLogs = logs_failures();
  const int system_error = errno;
  if (kLogs) {
    const os::NoCancellation whole;
    std::fprintf(stderr, "porpoise: %s: error %#x: %s\n", function, static_cast<unsigned>(code),
                 cause);
  }
  errno = code == SCI_ERR_SYSTEM && system_error == 0 ? EIO : system_error;
  store_if_wanted(error, code);
}

}  // namespace

sci_error_t code_of(const Error& error) noexcept {
  // clang-format off
  switch (error.code()) {
    case Errc::invalid_argument:  return SCI_ERR_ILLEGAL_PARAMETER;
    case Errc::invalid_state:     return SCI_ERR_ILLEGAL_OPERATION;
    case Errc::out_of_range:
    case Errc::message_too_large: return SCI_ERR_OUT_OF_RANGE;
    case Errc::not_found:         return SCI_ERR_NO_SUCH_SEGMENT;
    case Errc::no_such_node:      return SCI_ERR_NO_SUCH_NODEID;
    case Errc::no_such_adapter:   return SCI_ERR_NO_SUCH_ADAPTERNO;
    case Errc::id_in_use:         return SCI_ERR_SEGMENTID_USED;
    case Errc::permission_denied: return SCI_ERR_ACCESS;
    case Errc::out_of_memory:
    case Errc::quota_exceeded:
    case Errc::limit_reached:     return SCI_ERR_NOSPC;
    case Errc::timed_out:         return SCI_ERR_TIMEOUT;
    case Errc::cancelled:         return SCI_ERR_CANCELLED;
    case Errc::closed:
    case Errc::peer_lost:         return SCI_ERR_NOT_CONNECTED;
    case Errc::link_down:         return SCI_ERR_NO_LINK_ACCESS;
    case Errc::refused:           return SCI_ERR_CONNECTION_REFUSED;
    case Errc::no_node_manager:   return SCI_ERR_NOT_AVAILABLE;
    case Errc::node_unreachable:  return SCI_ERR_NODE_NOT_RESPONDING;
    case Errc::version_mismatch:  return SCI_ERR_INCONSISTENT_VERSIONS;
    case Errc::not_supported:     return SCI_ERR_NOT_SUPPORTED;
    case Errc::no_device:
    case Errc::build_failed:
    case Errc::kernel_failed:
    case Errc::time_limit:
    case Errc::protocol_error:
    case Errc::system:            return SCI_ERR_SYSTEM;
  }
  // clang-format on
  return error.code() >= as_errc(SCI_ERR_BUSY)
             ? static_cast<sci_error_t>(number(error.code()) | SISCI_ERR_MASK)
             : SCI_ERR_SYSTEM;
}

Failure recode(const Error& error, std::initializer_list<Recoding> recodings) {
  for (const auto [from, to] : recodings) {
    if (error.code() == from) {
      return Failure(Error(as_errc(to), error.message()));
    }
  }
  return Failure(error);
}

void report(const Error& failure, sci_error_t* error, const char* function) noexcept {
  report_code(code_of(failure), failure.message(), error, function);
}

void report_flags(unsigned unknown, sci_error_t* error, const char* function) noexcept {
  char cause[64];
  std::snprintf(cause, sizeof cause, "this call does not take the flags %#x", unknown);
  report_code(SCI_ERR_ILLEGAL_FLAG, cause, error, function);
}

void report_exception(sci_error_t* error, const char* function) noexcept {
  report_code(SCI_ERR_NOSPC, "the process is out of memory", error, function);
}

bool Call::is_interrupted() noexcept { return whole_calls != 0; }

Call::Whole::Whole() noexcept { ++whole_calls; }
Call::Whole::~Whole() { --whole_calls; }

}  // namespace porpoise::c
