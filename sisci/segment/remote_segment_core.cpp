#include "sisci/segment/remote_segment_core.hpp"

namespace porpoise::detail {

using Fate = RemoteMemory::Fate;

Result<std::shared_ptr<RemoteSegmentCore>> RemoteSegmentCore::connect(
    std::shared_ptr<SessionCore> session, const local::Connect& request, os::Deadline deadline) {
  const local::ConnectionEnd end = TRY(session->dial(request, deadline));
  auto connection = TRY(session->redeem(end));
  if (const os::Memory memory = connection->far_memory();
      memory && request.key.kind == local::Kind::group &&
      connection->far_access() == Access::read_write) {
    TRY(os::reserve(memory));  // No one member owns a group, so each makes sure.
  }
  auto memory = TRY(RemoteMemory::open(
      connection, end.far_lead,
      fmt::format("{} on node {}", describe(request.key), number(request.far.node)),
      session->settings().residency));
  auto core = std::make_shared<RemoteSegmentCore>(std::move(session), request, std::move(memory));
  TRY(core->watch(std::move(connection)));
  return core;
}

RemoteSegmentCore::RemoteSegmentCore(std::shared_ptr<SessionCore> session, local::Connect request,
                                     std::shared_ptr<RemoteMemory> memory)
    : session_(std::move(session)),
      request_(std::move(request)),
      memory_(std::move(memory)),
      events_(std::make_shared<EventQueue>(session_->callbacks())) {}

void RemoteSegmentCore::close() {
  events_->close();
  // Stores that the program has made must land before the owner hears that it is done.
  memory_->barrier();
  const auto lock = session_->lock();
  end(Fate::released, EventKind::disconnected);
}

Result<> RemoteSegmentCore::watch(std::shared_ptr<fabric::Connection> connection) {
  const auto lock = session_->lock();
  tether_ = TRY(Tether::create(*session_, std::move(connection), request_.far));
  tether_->report_to({.on_notice = [this](const fabric::Notice& notice) { on_notice(notice); },
                      .on_link = [this](bool up) { events_->put(tether_->link_event(up)); },
                      .bytes_moved = [memory = memory_] { return memory->bytes_moved(); },
                      .allows_announced_end = request_.key.kind == local::Kind::segment,
                      .raises_events = true});
  return {};
}

void RemoteSegmentCore::on_notice(const fabric::Notice& notice) {
  using enum fabric::Notice::Kind;
  if (request_.key.kind == local::Kind::group) {
    // The far end was the home's manager, and the group outlives that.
    rejoin_soon();
  } else if (notice.kind == withdrawn) {
    events_->put(tether_->event(EventKind::withdrawn));
  } else if (notice.kind == cut) {
    end(Fate::cut, EventKind::disconnected);
  } else if (notice.kind == goodbye) {
    end(Fate::removed, EventKind::disconnected);
  } else if (notice.kind == lost) {
    end(Fate::owner_lost, EventKind::lost);
  }
}

void RemoteSegmentCore::end(Fate fate, EventKind kind) {
  memory_->end(fate);
  rejoin_timer_.reset();
  rejoining_.reset();
  if (const auto tether = std::move(tether_)) {
    events_->put(tether->event(kind));
  }
}

void RemoteSegmentCore::rejoin_soon() {
  rejoining_ = std::make_shared<RemoteSegmentCore*>(this);
  rejoin_timer_ = session_->loop().after(local::kRedialPeriod, [this] {
    local::Connect request = request_;
    request.group_memory = memory_->memory();
    session_->manager().ask(std::move(request), [weak = std::weak_ptr(rejoining_)](
                                                    const Result<local::ConnectionEnd>& reply) {
      if (const auto self = weak.lock()) {
        (*self)->on_rejoined(reply);
      }
    });
  });
}

void RemoteSegmentCore::on_rejoined(const Result<local::ConnectionEnd>& reply) {
  if (!reply && reply.error().code() == Errc::id_in_use) {
    end(Fate::cut, EventKind::lost);
    return;
  }
  auto connection = reply ? session_->redeem(*reply) : Failure(reply.error());
  if (connection) {
    // The mappings stay on the first connection; this one only holds our membership.
    (*connection)->drop_far_memory();
  }
  if (!connection || !watch(std::move(*connection))) {
    rejoin_soon();
  }
}

}  // namespace porpoise::detail
