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
                         .memory = backing.memory}));
  core->size_ = backing.memory.size;
  core->set_whole(backing.whole);
  return core;
}

LocalSegmentCore::LocalSegmentCore(std::shared_ptr<SessionCore> session)
    : session_(std::move(session)),
      events_(std::make_shared<EventQueue>(session_->callbacks())),
      entry_(*session_,
             {.on_incoming = [this](const local::Incoming& incoming) { on_incoming(incoming); },
              .on_displaced =
                  [this] {
                    events_->put({.kind = EventKind::lost, .node = session_->settings().node});
                  }}) {}

Result<LocalSegmentCore::Backing> LocalSegmentCore::allocate(std::size_t size) {
  os::Memory memory = TRY(session_->manager().ask(local::Allocate{size})).memory;
  TRY(os::reserve(memory));
  os::Region whole =
      TRY(os::Region::map(memory, {.size = size, .residency = session_->settings().residency}));
  return Backing{std::move(memory), std::make_shared<os::Region>(std::move(whole))};
}

Result<> LocalSegmentCore::install(const Backing& backing) {
  TRY(entry_.update(0, backing.memory));
  size_ = backing.memory.size;
  set_whole(backing.whole);
  return {};
}

Result<> LocalSegmentCore::attach(std::size_t size) {
  const std::lock_guard changing(changing_);
  TRY(require_empty());
  return install(TRY(allocate(size)));
}

Result<> LocalSegmentCore::attach(Bytes range) {
  const std::lock_guard changing(changing_);
  TRY(require_empty());
  TRY(AdoptedMemory::check(range));
  const Backing backing = TRY(allocate(range.size()));
  auto adopted = TRY(AdoptedMemory::adopt(range, backing.memory, session_->settings().residency));
  TRY(install(backing));
  adopted_ = std::move(adopted);
  return {};
}

Result<> LocalSegmentCore::export_on(std::optional<AdapterNo> adapter) {
  const std::lock_guard changing(changing_);
  const os::Memory backed = TRY(memory());
  return entry_.update(entry_.exported() | TRY(mask_for(adapter)), backed);
}

Result<> LocalSegmentCore::withdraw(Withdraw how, std::optional<AdapterNo> adapter) {
  const std::lock_guard changing(changing_);
  const os::Memory backed = TRY(memory());
  const local::AdapterMask mask = TRY(mask_for(adapter));
  // Every connection that the manager made before this reaches us ahead of its reply.
  TRY(entry_.update(entry_.exported() & ~mask, backed));

  const auto lock = session_->lock();
  for (auto next = importers_.begin(); how != Withdraw::quietly && next != importers_.end();) {
    Tether* const importer = (next++)->first;
    if ((local::mask_of(importer->adapter()) & mask) == 0) {
      continue;
    }
    if (how == Withdraw::notify) {
      importer->send({fabric::Notice::Kind::withdrawn});
    } else {
      importer->send({fabric::Notice::Kind::cut});
      drop(importer, EventKind::disconnected);
    }
  }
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
  const os::Memory backed = TRY(memory());
  const os::MapRequest request = TRY(
      plan_mapping(options, backed.size, session_->settings().residency, describe(entry_.key())));
  auto mapping = std::make_shared<MappingCore>(TRY(os::Region::map(backed, request)));
  return Handles::own<Mapping>(mapping, mapping->region().bytes(), false);
}

Result<std::shared_ptr<const os::Region>> LocalSegmentCore::whole() const {
  if (const std::lock_guard lock(whole_mutex_); whole_) {
    return whole_;
  }
  TRY(memory());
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
    return Failure(memory().error());
  }
  if (entry_.memory()) {
    return fail(Errc::invalid_state, "{} has memory already; attach to one from create_empty()",
                describe(entry_.key()));
  }
  return {};
}

Result<os::Memory> LocalSegmentCore::memory() const {
  const auto lock = session_->lock();
  if (!entry_.is_open()) {
    return fail(Errc::invalid_state, "{} has been removed", describe(entry_.key()));
  }
  if (!entry_.memory()) {
    return fail(Errc::invalid_state, "{} has no memory yet; attach() some first",
                describe(entry_.key()));
  }
  return entry_.memory();
}

Result<local::AdapterMask> LocalSegmentCore::mask_for(std::optional<AdapterNo> adapter) const {
  if (!adapter) {
    return local::kAllAdapters;
  }
  TRY(session_->fabric(*adapter));
  return local::mask_of(*adapter);
}

void LocalSegmentCore::on_incoming(const local::Incoming& incoming) {
  auto connection = session_->redeem(incoming.end);
  auto tether = connection ? Tether::create(*session_, std::move(*connection), incoming.end.far)
                           : Failure(connection.error());
  if (!tether) {
    return;  // Out of descriptors or memory; the importer sees its connection end.
  }
  Tether* const importer = tether->get();
  importers_[importer] = std::move(*tether);
  entry_.report_use(importers_.size());
  events_->put(importer->event(EventKind::connected));
  importer->report_to(
      {.on_notice =
           [this, importer](const fabric::Notice& notice) {
             if (notice.is_last()) {
               drop(importer, notice.kind == fabric::Notice::Kind::goodbye ? EventKind::disconnected
                                                                           : EventKind::lost);
             }
           },
       .on_link = [this, importer](bool up) { events_->put(importer->link_event(up)); }});
}

void LocalSegmentCore::drop(Tether* importer, EventKind kind) {
  importer->revoke();  // Even if it has gone: a child of its may still have the mapping.
  events_->put(importer->event(kind));
  importers_.erase(importer);
  entry_.report_use(importers_.size());
}

}  // namespace porpoise::detail
