#include "sisci/segment/remote_segment_core.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise {

using detail::Handles;
using detail::RemoteSegmentCore;

Result<RemoteSegment> RemoteSegment::connect(const Session& session, NodeId node, SegmentId id,
                                             const ConnectOptions& options) {
  const local::Connect request{.far = {node, options.adapter},
                               .key = {local::Kind::segment, number(id)}};
  return Handles::own<RemoteSegment>(TRY(
      RemoteSegmentCore::connect(TRY(detail::share(session)), request, options.wait.deadline())));
}

Result<RemoteSegment> RemoteSegment::join_group(const Session& session, GroupId group,
                                                std::size_t size, const GroupOptions& options) {
  auto core = TRY(detail::share(session));
  const local::Connect request{
      .far = {options.home.value_or(core->nodes().front()), options.adapter},
      .key = {local::Kind::group, number(group)},
      .far_size = size,
      .group_permissions = options.permissions};
  return Handles::own<RemoteSegment>(TRY(RemoteSegmentCore::connect(std::move(core), request, {})));
}

Result<Mapping> RemoteSegment::map(const MapOptions& options) const {
  return Handles::with(*this, [&](auto& segment) { return segment.memory()->map(options); });
}

Result<> RemoteSegment::put(std::size_t offset, ConstBytes from) const {
  const auto& memory = *TRY(Handles::require(*this))->memory();
  TRY(memory.check(offset, from.size(), Access::read_write));
  return memory.write(offset, from, copier::route_for(from.size()));
}

Result<> RemoteSegment::get(std::size_t offset, Bytes to) const {
  const auto& memory = *TRY(Handles::require(*this))->memory();
  TRY(memory.check(offset, to.size(), Access::read));
  return memory.read(offset, to, copier::route_for(to.size()));
}

void RemoteSegment::disconnect() {
  Handles::with(*this, [](auto& segment) { segment.close(); });
}

NodeId RemoteSegment::node() const {
  return Handles::with(*this, [](auto& segment) { return segment.request().far.node; });
}

SegmentId RemoteSegment::id() const {
  return Handles::with(
      *this, [](auto& segment) { return static_cast<SegmentId>(segment.request().key.id); });
}

AdapterNo RemoteSegment::adapter() const {
  return Handles::with(*this, [](auto& segment) { return segment.request().far.adapter; });
}

std::size_t RemoteSegment::size() const {
  return Handles::with(*this, [](auto& segment) { return segment.memory()->size(); });
}

Access RemoteSegment::access() const {
  return Handles::with(*this, [](auto& segment) { return segment.memory()->access(); });
}

Events RemoteSegment::events() const {
  return events_of(Handles::with(*this, [](auto& segment) { return segment.events(); }));
}

Result<Sequence> Sequence::create(const RemoteSegment& segment) {
  auto sequence = Handles::view<Sequence>(TRY(Handles::require(segment))->memory());
  sequence.start();
  return sequence;
}

}  // namespace porpoise
