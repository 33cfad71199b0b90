// A place in the node's directory, through which others connect.
#pragma once

#include "sisci/session/session_core.hpp"

namespace porpoise::detail {

/// The library holds the truth, and tells it to each manager that the node has in turn.
/// Calls that wait for the manager say so; their caller must not hold the session's lock.
class Entry {
 public:
  struct Handlers {
    std::function<void(const local::Incoming&)> on_incoming;
    /// A restarted manager would not take the entry back.
    std::function<void()> on_displaced{};
    /// A restarted manager has been asked to.
    std::function<void()> on_restored{};
  };

  Entry(SessionCore& session, Handlers handlers)
      : session_(session), handlers_(std::move(handlers)) {}
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() { close_soon(); }

  /// Waits. The request's handle is filled in here.
  Result<> open(local::Register request);

  /// For an id that cannot be taken.
  void open_soon(local::Register request);

  /// Waits. In place of open(), becomes a holder of a segment that another has shared.
  Result<> join(SegmentId id);

  /// Waits. The change's handle is filled in here. An absent manager is no failure for a change
  /// that only withdraws.
  Result<> update(local::Update change);

  /// Waits.
  Result<> share();

  /// Sends a request about this entry that wants no reply.
  template <class Request>
  void tell(Request request) {
    const auto lock = session_.lock();
    if (stage_ != Stage::closed) {
      request.handle = state_.handle;
      session_.manager().tell(std::move(request));
    }
  }

  void report_use(std::size_t connections);

  /// Waits, so that the id is free for all on return.
  void close();
  void close_soon();

  /// These never change once it is open.
  [[nodiscard]] local::Key key() const { return {state_.kind, state_.id.value_or(0)}; }
  template <class Id>
  [[nodiscard]] Id id() const {
    return static_cast<Id>(key().id);
  }

  // ---- Under the lock.

  [[nodiscard]] const local::Contents& contents() const { return state_.contents; }
  [[nodiscard]] bool is_open() const { return stage_ == Stage::open; }
  void deliver(const local::Incoming& incoming) const { handlers_.on_incoming(incoming); }
  /// Takes note of what another holder has changed.
  void follow(const local::Update& change) { state_.exported = change.applied_to(state_.exported); }
  void restore();

 private:
  enum class Stage : std::uint8_t { closed, opening, open };

  void enlist(local::Register request, Stage stage);
  void finish_opening();
  std::optional<local::Unregister> strike();

  SessionCore& session_;
  Handlers handlers_;
  local::Register state_;
  std::uint32_t connections_ = 0;
  Stage stage_ = Stage::closed;
  bool missed_restart_ = false;
};

/// A caller's choice of id, as the directory takes it.
template <class Id>
std::optional<std::uint64_t> wanted_id(std::optional<Id> id) {
  return id ? std::optional<std::uint64_t>(number(*id)) : std::nullopt;
}

}  // namespace porpoise::detail
