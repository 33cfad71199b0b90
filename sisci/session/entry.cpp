#include "sisci/session/entry.hpp"

namespace porpoise::detail {

void Entry::enlist(local::Register request, Stage stage) {
  const auto lock = session_.lock();
  state_ = std::move(request);
  state_.handle = session_.enlist(*this);
  stage_ = stage;
}

Result<> Entry::open(local::Register request) {
  enlist(std::move(request), Stage::opening);
  const Result<local::Registered> reply = session_.manager().ask(state_);
  if (!reply) {
    close_soon();  // A slow manager may yet carry the request out.
    return Failure(reply.error());
  }
  const auto lock = session_.lock();
  state_.id = reply->id;
  finish_opening();
  return {};
}

Result<> Entry::join(SegmentId id) {
  enlist({.kind = local::Kind::segment, .id = number(id), .shared = true}, Stage::opening);
  const auto reply = session_.manager().ask(local::Join{state_.handle, number(id)});
  if (!reply) {
    close_soon();
    return Failure(reply.error());
  }
  const auto lock = session_.lock();
  state_.permissions = reply->permissions;
  state_.contents = reply->contents;
  finish_opening();
  return {};
}

void Entry::finish_opening() {
  stage_ = Stage::open;
  if (missed_restart_) {
    restore();
  }
}

void Entry::open_soon(local::Register request) {
  const auto lock = session_.lock();
  enlist(std::move(request), Stage::open);
  session_.manager().tell(state_);
}

Result<> Entry::update(local::Update change) {
  auto lock = session_.lock();
  change.handle = state_.handle;
  const local::Update undo{.withdrawn = change.offered & ~state_.exported};
  const local::Contents contents_before = state_.contents;
  // First, so that a manager that restarts meanwhile hears the new state.
  follow(change);
  state_.contents = change.contents.memory ? change.contents : contents_before;
  lock.unlock();

  const Result<local::Done> reply = session_.manager().ask(change);
  if (reply || (undo.withdrawn == 0 && !change.contents.memory)) {
    return {};
  }
  lock.lock();
  follow(undo);
  state_.contents = contents_before;
  tell(undo);
  return Failure(reply.error());
}

Result<> Entry::share() {
  auto lock = session_.lock();
  // For good, since a manager that is slow or restarts may yet carry the request out.
  state_.shared = true;
  const local::Share request{state_.handle};
  lock.unlock();
  TRY(session_.manager().ask(request));
  return {};
}

void Entry::report_use(std::size_t connections) {
  const auto lock = session_.lock();
  connections_ = static_cast<std::uint32_t>(connections);
  tell(local::ReportUse{.connections = connections_});
}

std::optional<local::Unregister> Entry::strike() {
  const auto lock = session_.lock();
  if (std::exchange(stage_, Stage::closed) == Stage::closed) {
    return std::nullopt;
  }
  session_.strike(state_.handle);
  return local::Unregister{state_.handle};
}

void Entry::close() {
  if (session_.manager().silent()) {
    close_soon();
  } else if (const auto request = strike()) {
    // A manager that is away holds nothing, and one that is slow will get to it.
    std::ignore = session_.manager().ask(*request);
  }
  // Held until now, so that the work of freeing it falls to this program, not to the manager.
  const auto lock = session_.lock();
  state_.contents.memory.fd.reset();
}

void Entry::close_soon() {
  if (const auto request = strike()) {
    session_.manager().tell(*request);
  }
}

void Entry::restore() {
  missed_restart_ = stage_ == Stage::opening;
  if (missed_restart_) {
    return;
  }
  // The reply may outlive this object, but not its session.
  session_.manager().ask(state_, [&session = session_,
                                  handle = state_.handle](const Result<local::Registered>& reply) {
    Entry* const entry = session.find(handle);
    // A manager of another version is as good as none, and may yet be rolled back.
    const bool refused = !reply && reply.error().code() != Errc::no_node_manager &&
                         reply.error().code() != Errc::version_mismatch;
    if (refused && entry != nullptr && entry->handlers_.on_displaced) {
      entry->handlers_.on_displaced();
    }
  });
  if (connections_ != 0) {
    report_use(connections_);
  }
  if (handlers_.on_restored) {
    handlers_.on_restored();
  }
}

}  // namespace porpoise::detail
