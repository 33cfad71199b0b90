#include "sisci/segment/importers.hpp"

namespace porpoise::detail {

void Importers::admit(const local::ConnectionEnd& end) {
  if (shared_names_.contains(end.shared_as)) {
    return;  // Another holder has shown it to a restarted manager.
  }
  auto connection = session_.redeem(end);
  auto created = connection ? Tether::create(session_, std::move(*connection), end.far)
                            : Failure(connection.error());
  if (!created) {
    return;  // Out of descriptors or memory; the importer sees its connection end.
  }
  Tether* const tether = created->get();
  all_[tether] = {std::move(*created), end};
  all_[tether].end.inbox = {};  // It is the segment, which the manager has too.
  if (end.shared_as != 0) {
    tether->mark_shared();
    shared_names_.insert(end.shared_as);
  }
  entry_.report_use(size());
  events_.put(tether->event(EventKind::connected));
  const auto on_notice = [this, tether](const fabric::Notice& notice) {
    if (notice.is_last()) {
      drop(tether, notice.kind == fabric::Notice::Kind::goodbye ? EventKind::disconnected
                                                                : EventKind::lost);
    }
  };
  tether->report_to({.on_notice = on_notice,
                     .on_link = [this, tether](bool up) { events_.put(tether->link_event(up)); },
                     .allows_announced_end = true,
                     .raises_events = true});
}

void Importers::withdraw(Withdraw how, local::AdapterMask adapters) {
  for (auto next = all_.begin(); how != Withdraw::quietly && next != all_.end();) {
    Tether* const tether = (next++)->first;
    if ((local::mask_of(tether->adapter()) & adapters) == 0) {
      continue;
    }
    if (how == Withdraw::notify) {
      tether->send({fabric::Notice::Kind::withdrawn});
    } else {
      tether->send({fabric::Notice::Kind::cut});
      drop(tether, EventKind::disconnected);
    }
  }
}

void Importers::clear() {
  all_.clear();
  shared_names_.clear();
}

void Importers::share() {
  for (auto& [tether, importer] : all_) {
    if (importer.end.shared_as == 0) {
      importer.end.shared_as = local::new_name();
      shared_names_.insert(importer.end.shared_as);
      tether->mark_shared();
      entry_.tell(local::KeepEnd{.end = importer.end});
    }
  }
}

void Importers::hand_shared_ends_to_manager() {
  for (const auto& [tether, importer] : all_) {
    if (importer.end.shared_as != 0) {
      entry_.tell(local::KeepEnd{.end = importer.end});
    }
  }
}

void Importers::drop(Tether* tether, EventKind kind) {
  tether->revoke();  // Even if it has gone: a child of its may still have the mapping.
  events_.put(tether->event(kind));
  if (const std::uint64_t name = all_.at(tether).end.shared_as; shared_names_.erase(name) != 0) {
    entry_.tell(local::DropEnd{.shared_as = name});
  }
  all_.erase(tether);
  entry_.report_use(size());
}

}  // namespace porpoise::detail
