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
  stage_ = Stage::open;
  if (missed_restart_) {
    restore();
  }
  return {};
}

void Entry::open_soon(local::Register request) {
  const auto lock = session_.lock();
  enlist(std::move(request), Stage::open);
  session_.manager().tell(state_);
}

Result<> Entry::update(local::AdapterMask exported, const os::Memory& memory) {
  auto lock = session_.lock();
  const local::Update before{state_.handle, state_.exported, state_.memory};
  const bool only_withdraws = (exported & ~before.exported) == 0 && memory.fd == before.memory.fd;
  // First, so that a manager that restarts meanwhile hears the new state.
  state_.exported = exported;
  state_.memory = memory;
  lock.unlock();

  const Result<local::Done> reply = session_.manager().ask(
      local::Update{before.handle, exported, before.memory ? os::Memory{} : memory});
  if (reply || only_withdraws) {
    return {};
  }
  lock.lock();
  state_.exported = before.exported;
  state_.memory = before.memory;
  session_.manager().tell(local::Update{before.handle, before.exported});
  return Failure(reply.error());
}

void Entry::report_use(std::size_t connections) {
  const auto lock = session_.lock();
  connections_ = static_cast<std::uint32_t>(connections);
  if (stage_ != Stage::closed) {
    session_.manager().tell(local::ReportUse{state_.handle, connections_});
  }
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
  state_.memory.fd.reset();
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
    const bool refused = !reply && reply.error().code() != Errc::no_node_manager;
    if (refused && entry != nullptr && entry->handlers_.on_displaced) {
      entry->handlers_.on_displaced();
    }
  });
  if (connections_ != 0) {
    report_use(connections_);
  }
}

}  // namespace porpoise::detail
