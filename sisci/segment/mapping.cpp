#include "sisci/segment/mapping_core.hpp"
#include "sisci/segment/remote_memory.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise {
namespace detail {

void MappingCore::store_barrier() const noexcept {
  if (remote_) {
    remote_->barrier();
  } else {
    os::store_load_fence();
  }
}

Result<os::MapRequest> plan_mapping(const MapOptions& options, std::size_t size,
                                    os::Residency residency, std::string_view what) {
  const std::size_t length = options.size.value_or(size - std::min(size, options.offset));
  TRY(check_range(options.offset, length, size, what));
  if (length == 0) {
    return fail(options.size ? Errc::invalid_argument : Errc::out_of_range,
                "cannot map 0 bytes at offset {} of {}, which has {}; map at least one",
                options.offset, what, size);
  }
  if (options.access == Access::none) {
    return fail(Errc::invalid_argument, "cannot map {} with no access; ask for read or read_write",
                what);
  }
  if (options.prefault) {
    residency = std::max(residency, os::Residency::prefaulted);
  }
  return os::MapRequest{options.offset, length,          options.access,
                        residency,      options.address, options.replace};
}

}  // namespace detail

void Mapping::store_barrier() const noexcept {
  if (const auto* core = detail::Handles::get(*this)) {
    core->store_barrier();
  } else {
    os::device_fence();
  }
}

}  // namespace porpoise
