#include "bench/sci/call.hpp"

namespace porpoise::bench::sci {
namespace {

// Only what tells a side's own failure from the consequence of the other's.
Errc code_of(sci_error_t error) {
  switch (error) {
    case SCI_ERR_NO_SUCH_SEGMENT:
      return Errc::not_found;
    case SCI_ERR_NOT_CONNECTED:
    case SCI_ERR_SEGMENT_NOT_CONNECTED:
    case SCI_ERR_TRANSFER_FAILED:
      return Errc::peer_lost;
    case SCI_ERR_CANCELLED:
      return Errc::cancelled;
    case SCI_ERR_ILLEGAL_PARAMETER:
      return Errc::invalid_argument;
    default:
      return Errc::system;
  }
}

}  // namespace

Failure failure_of(const char* function, sci_error_t error) {
  return fail(code_of(error), "{} failed: {}", function, SCIGetErrorString(error));
}

}  // namespace porpoise::bench::sci
