// What stands behind Events.
#pragma once

#include <porpoise/events.hpp>

#include "sisci/session/callbacks.hpp"
#include "sisci/session/mailbox.hpp"

namespace porpoise::detail {

class EventQueue : public std::enable_shared_from_this<EventQueue> {
 public:
  explicit EventQueue(std::shared_ptr<Callbacks> callbacks) : subscription_(std::move(callbacks)) {}

  void put(const Event& event);
  Result<Event> wait(const Timeout& timeout);
  Result<> on_event(std::function<void(const Event&)> callback);
  Result<int> descriptor() { return mailbox_.descriptor(); }
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

  /// Ends waits and callbacks. It waits for a running callback, so hold no lock.
  void close();

 private:
  Mailbox<Event> mailbox_;
  Subscription subscription_;
  std::atomic<std::uint64_t> dropped_ = 0;
};

/// The public handle for `queue`, which is null if its owner's handle is stale.
Events events_of(std::shared_ptr<EventQueue> queue);

}  // namespace porpoise::detail
