#include "sisci/segment/local_segment_core.hpp"

#include "sisci/segment/mapping_core.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise::detail {

Result<std::shared_ptr<LocalSegmentCore>> LocalSegmentCore::create(
    std::shared_ptr<SessionCore> session, std::optional<SegmentId> id,
    std::optional<std::size_t> size, const Permissions& permissions) {
  auto core = std::make_shared<LocalSegmentCore>(std::move(session));
  const Backing backing = size ? TRY(core->allocate(*size)) : Backing{};
  TRY(core->entry_.open({.kind = local::Kind::segment,
                         .id = wanted_id(id),
                         .permissions = permissions,
                         .contents = backing.contents}));
  core->take(backing);
  return core;
}

Result<std::shared_ptr<LocalSegmentCore>> LocalSegmentCore::join(
    std::shared_ptr<SessionCore> session, SegmentId id) {
  auto core = std::make_shared<LocalSegmentCore>(std::move(session));
  TRY(core->entry_.join(id));
  core->take(TRY(core->map_whole(TRY(core->contents()))));
  return core;
}

LocalSegmentCore::LocalSegmentCore(std::shared_ptr<SessionCore> session)
    : session_(std::move(session)),
      events_(std::make_shared<EventQueue>(session_->callbacks())),
      entry_(*session_,
             {.on_incoming = [this](const local::Incoming& call) { importers_.admit(call.end); },
              .on_displaced =
                  [this] {
                    events_->put({.kind = EventKind::lost, .node = session_->settings().node});
                  },
              .on_restored = [this] { importers_.hand_shared_ends_to_manager(); }}),
      importers_(*session_, entry_, *events_) {}

LocalSegmentCore::~LocalSegmentCore() {
  // After a join() that failed late, connections may still be arriving.
  const auto lock = session_->lock();
  entry_.close_soon();
  importers_.clear();
}

Result<LocalSegmentCore::Backing> LocalSegmentCore::allocate(std::size_t size, std::size_t lead) {
  os::Memory memory = TRY(session_->manager().ask(local::Allocate{lead + size})).memory;
  TRY(os::reserve(memory));
  return map_whole({std::move(memory), static_cast<std::uint32_t>(lead)});
}

Result<LocalSegmentCore::Backing> LocalSegmentCore::map_whole(local::Contents contents) const {
  const os::MapRequest all{.offset = contents.lead,
                           .size = contents.size(),
                           .residency = session_->settings().residency};
  os::Region whole = TRY(os::Region::map(contents.memory, all));
  return Backing{std::move(contents), std::make_shared<os::Region>(std::move(whole))};
}

Result<> LocalSegmentCore::install(const Backing& backing) {
  TRY(entry_.update({.contents = backing.contents}));
  take(backing);
  return {};
}

void LocalSegmentCore::take(const Backing& backing) {
  size_ = backing.contents.size();
  set_whole(backing.whole);
}

Result<> LocalSegmentCore::attach(std::size_t size) {
  const std::lock_guard changing(changing_);
  TRY(require_empty());
  return install(TRY(allocate(size)));
}

Result<> LocalSegmentCore::attach(Bytes range, PartialPages partial) {
  const std::lock_guard changing(changing_);
  TRY(require_empty());
  const Bytes pages = TRY(AdoptedMemory::pages_of(range, partial));
  const auto lead = static_cast<std::size_t>(range.data() - pages.data());
  const Backing backing = TRY(allocate(range.size(), lead));
  auto adopted =
      TRY(AdoptedMemory::adopt(range, backing.contents.memory, session_->settings().residency));
  TRY(install(backing));
  adopted_ = std::move(adopted);
  return {};
}

Result<> LocalSegmentCore::share() {
  const std::lock_guard changing(changing_);
  TRY(contents());
  Result<> shared = entry_.share();
  // Every connection that the manager made before this reaches us ahead of its reply.
  const auto lock = session_->lock();
  importers_.share();
  return shared;
}

Result<> LocalSegmentCore::export_on(std::optional<AdapterNo> adapter) {
  const std::lock_guard changing(changing_);
  TRY(contents());
  const local::AdapterMask mask = TRY(mask_for(adapter));
  return entry_.update({.offered = mask});
}

Result<> LocalSegmentCore::withdraw(Withdraw how, std::optional<AdapterNo> adapter) {
  const std::lock_guard changing(changing_);
  TRY(contents());
  const local::AdapterMask mask = TRY(mask_for(adapter));
  // As in share(), no connection is still on its way after this.
  TRY(entry_.update({.withdrawn = mask}));
  const auto lock = session_->lock();
  importers_.withdraw(how, mask);
  return {};
}

void LocalSegmentCore::close() {
  events_->close();
  const std::lock_guard changing(changing_);
  entry_.close();
  {
    const auto lock = session_->lock();
    importers_.clear();
  }
  adopted_.reset();
  set_whole(nullptr);
}

Result<Mapping> LocalSegmentCore::map(const MapOptions& options) {
  const std::lock_guard changing(changing_);
  const local::Contents backed = TRY(contents());
  os::MapRequest request = TRY(
      plan_mapping(options, backed.size(), session_->settings().residency, describe(entry_.key())));
  request.offset += backed.lead;
  auto mapping = std::make_shared<MappingCore>(TRY(os::Region::map(backed.memory, request)));
  return Handles::own<Mapping>(mapping, mapping->region().bytes(), false);
}

Result<std::shared_ptr<const os::Region>> LocalSegmentCore::whole() const {
  if (const std::lock_guard lock(whole_mutex_); whole_) {
    return whole_;
  }
  TRY(contents());
  return fail(Errc::invalid_state, "{} is still being given memory", describe(entry_.key()));
}

void LocalSegmentCore::set_whole(std::shared_ptr<const os::Region> whole) {
  const std::lock_guard lock(whole_mutex_);
  whole_.swap(whole);
}

std::size_t LocalSegmentCore::connections() const {
  const auto lock = session_->lock();
  return importers_.size();
}

Result<> LocalSegmentCore::require_empty() const {
  const auto lock = session_->lock();
  if (!entry_.is_open()) {
    return Failure(contents().error());
  }
  if (entry_.contents().memory) {
    return fail(Errc::invalid_state, "{} has memory already; attach to one from create_empty()",
                describe(entry_.key()));
  }
  return {};
}

Result<local::Contents> LocalSegmentCore::contents() const {
  const auto lock = session_->lock();
  if (!entry_.is_open()) {
    return fail(Errc::invalid_state, "{} has been removed", describe(entry_.key()));
  }
  if (!entry_.contents().memory) {
    return fail(Errc::invalid_state, "{} has no memory yet; attach() some first",
                describe(entry_.key()));
  }
  return entry_.contents();
}

Result<local::AdapterMask> LocalSegmentCore::mask_for(std::optional<AdapterNo> adapter) const {
  if (!adapter) {
    return local::kAllAdapters;
  }
  TRY(session_->fabric(*adapter));
  return local::mask_of(*adapter);
}

}  // namespace porpoise::detail
