#include "provider/engine/fault.hpp"

#include <rdma/fi_errno.h>

namespace porpoise::provider {

int error_number(Errc code) noexcept {
  switch (code) {
    case Errc::invalid_argument:
      return FI_EINVAL;
    case Errc::not_found:
    case Errc::refused:
    case Errc::version_mismatch:
      return FI_ECONNREFUSED;
    case Errc::no_such_node:
    case Errc::node_unreachable:
      return FI_EHOSTUNREACH;
    case Errc::no_such_adapter:
    case Errc::no_node_manager:
    case Errc::link_down:
      return FI_ENETDOWN;
    case Errc::permission_denied:
      return FI_EACCES;
    case Errc::out_of_memory:
    case Errc::quota_exceeded:
      return FI_ENOMEM;
    case Errc::limit_reached:
      return FI_EMFILE;
    case Errc::timed_out:
      return FI_ETIMEDOUT;
    case Errc::closed:
      return FI_ESHUTDOWN;
    case Errc::peer_lost:
      return FI_ECONNRESET;
    default:
      return FI_EIO;
  }
}

Fault fault_of(Refusal refusal) {
  switch (refusal) {
    case Refusal::unknown_key:
      return {FI_EACCES, "the target has no region with this key"};
    case Refusal::out_of_range:
      return {FI_EACCES, "the range does not lie within the target's region"};
    default:
      return {FI_EACCES, "the target's region or endpoint does not allow this access"};
  }
}

}  // namespace porpoise::provider
