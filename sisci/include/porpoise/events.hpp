// Things that happen to segments and sessions.
#pragma once

#include <functional>
#include <porpoise/error.hpp>
#include <porpoise/handle.hpp>
#include <porpoise/types.hpp>

namespace porpoise {

namespace detail {
class EventQueue;
}

enum class EventKind : std::uint8_t {
  connected,     ///< Local segment: a program connected.
  disconnected,  ///< Local segment: it let go. Remote segment: the owner removed or cut it.
  withdrawn,     ///< Remote segment: the owner asks you to let go. It still works.
  lost,          ///< The other side died, or a restarted manager gave the id to someone else.
  link_down,     ///< The connection's link failed. Stores may vanish until link_up.
  link_up,       ///< It works again.
  manager_lost,  ///< Session: a node manager is gone. Data flows on; new connections fail.
  manager_back,  ///< Session: it runs again.
};

struct Event {
  EventKind kind{};
  NodeId node{};  ///< The other side, or the node whose manager is meant.
  AdapterNo adapter{};

  friend bool operator==(const Event&, const Event&) = default;
};

/// The events of one segment or session, oldest first. Safe to use from any thread.
class PORPOISE_API Events {
 public:
  /// When more than this many are unread, the oldest is dropped.
  static constexpr std::size_t kCapacity = 4096;

  /// Takes the next event. Fails with `cancelled` once the segment is removed or disconnected.
  [[nodiscard]] Result<Event> wait(Timeout timeout = kForever) const;

  /// Hands every event, queued ones too, to `callback` on the session's callback thread.
  /// An empty function ends that.
  [[nodiscard]] Result<> on_event(std::function<void(const Event&)> callback) const;

  /// Readable while an event is queued.
  [[nodiscard]] Result<int> descriptor() const;

  /// How many events were dropped unread.
  [[nodiscard]] std::uint64_t dropped() const;

 private:
  friend detail::Handles;
  explicit Events(detail::Handle<detail::EventQueue> core) : core_(std::move(core)) {}
  detail::Handle<detail::EventQueue> core_;
};

}  // namespace porpoise
