#include "sisci/session/event_queue.hpp"

#include "sisci/session/handles.hpp"

namespace porpoise {
namespace detail {

void EventQueue::put(const Event& event) {
  if (mailbox_.put(event, Events::kCapacity)) {
    ++dropped_;
  }
}

Result<Event> EventQueue::wait(const Timeout& timeout) {
  return mailbox_.take(timeout, "timed out waiting for an event");
}

Result<> EventQueue::on_event(std::function<void(const Event&)> callback) {
  if (!callback) {
    subscription_.stop();
    return {};
  }
  return subscription_.start(TRY(descriptor()),
                             [self = shared_from_this(), callback = std::move(callback)] {
                               if (const auto event = self->wait(kNoWait)) {
                                 callback(*event);
                               } else if (event.error().code() == Errc::cancelled) {
                                 self->subscription_.stop();
                               }
                             });
}

void EventQueue::close() {
  mailbox_.close();
  subscription_.stop();
}

Events events_of(std::shared_ptr<EventQueue> queue) {
  return Handles::view<Events>(std::move(queue));
}

}  // namespace detail

using detail::Handles;

Result<Event> Events::wait(Timeout timeout) const {
  return Handles::with(*this, [&](auto& queue) { return queue.wait(timeout); });
}

Result<> Events::on_event(std::function<void(const Event&)> callback) const {
  return Handles::with(*this, [&](auto& queue) { return queue.on_event(std::move(callback)); });
}

Result<int> Events::descriptor() const {
  return Handles::with(*this, [](auto& queue) { return queue.descriptor(); });
}

std::uint64_t Events::dropped() const {
  return Handles::with(*this, [](auto& queue) { return queue.dropped(); });
}

}  // namespace porpoise
