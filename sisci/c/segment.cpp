#include "sisci/c/segment.hpp"

#include <thread>

#include "sisci/c/dma_queue.hpp"

namespace porpoise::c {
namespace {

constexpr std::chrono::seconds kDmaLimit{10};

sci_segment_cb_reason_t reason_for(EventKind kind) {
  switch (kind) {
    case EventKind::connected:
      return SCI_CB_CONNECT;
    case EventKind::disconnected:
    case EventKind::withdrawn:
      return SCI_CB_DISCONNECT;
    case EventKind::link_down:
      return SCI_CB_NOT_OPERATIONAL;
    case EventKind::link_up:
      return SCI_CB_OPERATIONAL;
    default:
      return SCI_CB_LOST;
  }
}

bool is_copying(Token queue) {
  const auto object = std::static_pointer_cast<Queue>(table::find(queue));
  return object && object->is_copying();
}

}  // namespace

void DmaUsers::remember(Token queue) {
  const std::lock_guard lock(mutex_);
  std::erase_if(queues_, [](Token each) { return !table::find(each); });
  queues_.insert(queue);
  latest_ = queue;
}

Result<> DmaUsers::await_all() {
  const auto deadline = Timeout::Clock::now() + kDmaLimit;
  std::unique_lock lock(mutex_);
  const std::set<Token> queues = queues_;
  lock.unlock();
  // By looking, since a wait on the queue would take the report of a failure from its owner.
  for (const Token queue : queues) {
    while (is_copying(queue)) {
      if (Timeout::Clock::now() > deadline) {
        return refuse(SCI_ERR_BUSY, "a DMA queue that has used the segment is still copying");
      }
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  return {};
}

Result<SegmentEvent> SegmentParts::next_event(Timeout timeout) {
  if (owes_connect_event.exchange(false)) {
    return SegmentEvent{SCI_CB_CONNECT};
  }
  const Event event = TRY(events.wait(timeout));
  return SegmentEvent{reason_for(event.kind), static_cast<unsigned>(event.node),
                      static_cast<unsigned>(event.adapter)};
}

Result<SegmentEvent> SegmentParts::await_event(unsigned timeout) {
  TRY(callbacks.require_none());
  return next_event(timeout_of(timeout));
}

Result<> SegmentParts::finish_work() {
  TRY(dma_users.await_all());
  callbacks.silence();
  return {};
}

OwnSegment::OwnSegment(std::shared_ptr<const Node> own, LocalSegment memory)
    : SegmentParts(std::move(own), memory.events()), plain(std::move(memory)) {}

OwnSegment::OwnSegment(std::shared_ptr<const Node> own, RemoteSegment joined, Mapping memory)
    : SegmentParts(std::move(own), joined.events()),
      group(std::make_shared<Connection>(std::move(joined))),
      group_memory(std::move(memory)) {}

void OwnSegment::close() {
  if (plain) {
    plain->remove();
  } else {
    group->segment.disconnect();
    const std::lock_guard lock(unicast_mutex);
    unicast_sign.reset();
  }
  callbacks.finish();
}

FarSegment::FarSegment(std::shared_ptr<const Node> own, RemoteSegment connected,
                       unsigned named_node)
    : SegmentParts(std::move(own), connected.events()),
      connection(std::make_shared<Connection>(std::move(connected))),
      node_id(named_node) {}

void FarSegment::close() {
  connection->segment.disconnect();
  callbacks.finish();
}

}  // namespace porpoise::c
