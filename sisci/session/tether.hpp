// The service thread's watch over one connection.
#pragma once

#include "sisci/session/session_core.hpp"

namespace porpoise::detail {

/// Passes on the far end's notices and the link's changes, and says goodbye when destroyed.
/// Create, use and destroy it under the session's lock.
class Tether {
 public:
  struct Handlers {
    std::function<void(const fabric::Notice&)> on_notice;  ///< May destroy the tether.
    std::function<void(bool up)> on_link{};                ///< Must not destroy any.
    std::function<void()> on_link_news{};          ///< The same, for any link of the cluster.
    std::function<std::uint64_t()> bytes_moved{};  ///< A count that only grows.
    /// Whether an end that was announced counts as a goodbye. Not where data could be left unsent.
    bool allows_announced_end = false;
    bool raises_events = false;  ///< `on_link` tells the program.
  };

  static Result<std::unique_ptr<Tether>> create(SessionCore& session,
                                                std::shared_ptr<fabric::Connection> connection,
                                                local::Far far);
  Tether(SessionCore& session, std::shared_ptr<fabric::Connection> connection, local::Far far);
  Tether(const Tether&) = delete;
  Tether& operator=(const Tether&) = delete;
  ~Tether();

  /// Call before letting go of the lock. It reports a link that is down already.
  void report_to(Handlers handlers);

  void send(const fabric::Notice& notice) { connection_->send(notice); }
  void revoke() { connection_->revoke(); }
  void check_link();
  void reconsider_link() { connection_->reconsider_link(); }
  [[nodiscard]] const std::shared_ptr<fabric::Connection>& connection() const {
    return connection_;
  }
  void look_at_link() { seen_ = connection_->link(); }
  /// Passes on what that look found.
  void report_link();
  [[nodiscard]] bool raises_events() const noexcept { return handlers_.raises_events; }
  void announce_end();

  /// Adds what has been moved since the last call to the session's count.
  void count_traffic();

  /// Other programs hold this end too, so destroying the tether must not end the connection.
  void mark_shared() noexcept { shared_ = true; }

  [[nodiscard]] AdapterNo adapter() const noexcept { return far_.adapter; }
  [[nodiscard]] Event event(EventKind kind) const noexcept {
    return {kind, far_.node, far_.adapter};
  }
  [[nodiscard]] Event link_event(bool up) const noexcept {
    return event(up ? EventKind::link_up : EventKind::link_down);
  }

 private:
  void on_readable();
  void report_link_change();

  SessionCore& session_;
  std::shared_ptr<fabric::Connection> connection_;
  local::Far far_;
  Handlers handlers_;
  fabric::LinkState link_;  // As last reported.
  fabric::LinkState seen_;
  std::uint64_t counted_ = 0;
  bool shared_ = false;
  bool end_announced_ = false;
  os::EventLoop::Watch watch_;
};

}  // namespace porpoise::detail
