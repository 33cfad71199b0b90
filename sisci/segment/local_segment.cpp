#include "sisci/segment/local_segment_core.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise {

using detail::Handles;
using detail::LocalSegmentCore;

Result<LocalSegment> LocalSegment::create(const Session& session, std::optional<SegmentId> id,
                                          std::size_t size, const Permissions& permissions) {
  return Handles::own<LocalSegment>(
      TRY(LocalSegmentCore::create(TRY(detail::share(session)), id, size, permissions)));
}

Result<LocalSegment> LocalSegment::create_empty(const Session& session, std::optional<SegmentId> id,
                                                const Permissions& permissions) {
  return Handles::own<LocalSegment>(
      TRY(LocalSegmentCore::create(TRY(detail::share(session)), id, std::nullopt, permissions)));
}

Result<LocalSegment> LocalSegment::join(const Session& session, SegmentId id) {
  return Handles::own<LocalSegment>(TRY(LocalSegmentCore::join(TRY(detail::share(session)), id)));
}

Result<> LocalSegment::share() {
  return Handles::with(*this, [](auto& segment) { return segment.share(); });
}

Result<> LocalSegment::attach(std::size_t size) {
  return Handles::with(*this, [&](auto& segment) { return segment.attach(size); });
}

Result<> LocalSegment::attach(Bytes memory, PartialPages partial) {
  return Handles::with(*this, [&](auto& segment) { return segment.attach(memory, partial); });
}

Result<> LocalSegment::export_on(std::optional<AdapterNo> adapter) {
  return Handles::with(*this, [&](auto& segment) { return segment.export_on(adapter); });
}

Result<> LocalSegment::withdraw(Withdraw how, std::optional<AdapterNo> adapter) {
  return Handles::with(*this, [&](auto& segment) { return segment.withdraw(how, adapter); });
}

void LocalSegment::remove() {
  Handles::with(*this, [](auto& segment) { segment.close(); });
}

Result<Mapping> LocalSegment::map(const MapOptions& options) const {
  return Handles::with(*this, [&](auto& segment) { return segment.map(options); });
}

SegmentId LocalSegment::id() const {
  return Handles::with(*this, [](auto& segment) { return segment.id(); });
}

std::size_t LocalSegment::size() const {
  return Handles::with(*this, [](auto& segment) { return segment.size(); });
}

std::size_t LocalSegment::connections() const {
  return Handles::with(*this, [](auto& segment) { return segment.connections(); });
}

Events LocalSegment::events() const {
  return events_of(Handles::with(*this, [](auto& segment) { return segment.events(); }));
}

}  // namespace porpoise
