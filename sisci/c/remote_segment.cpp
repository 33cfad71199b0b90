// The functions on remote segments.
#include <thread>

#include "sisci/c/segment.hpp"

namespace porpoise::c {
namespace {

Result<RemoteSegment> reach_group(const Node& node, unsigned id, AdapterNo adapter) {
  return RemoteSegment::join_group(node.session, GroupId{id}, 0, {.adapter = adapter});
}

/// Hardware multicast needs no member, so senders that start beside theirs do not retry.
Result<RemoteSegment> await_group(const Node& node, unsigned id, AdapterNo adapter,
                                  unsigned timeout) {
  constexpr unsigned kLongestWait = 5000;
  constexpr std::chrono::milliseconds kPause{10};
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(std::min(timeout, kLongestWait));
  for (;; std::this_thread::sleep_for(kPause)) {
    auto group = reach_group(node, id, adapter);
    if (group || group.error().code() != Errc::not_found ||
        std::chrono::steady_clock::now() >= deadline) {
      return group;
    }
  }
}

Result<RemoteSegment> reach_node(const Node& node, NodeId peer, unsigned id, AdapterNo adapter) {
  auto segment = RemoteSegment::connect(node.session, peer, SegmentId{id}, {.adapter = adapter});
  const bool is_group_member = !segment && segment.error().code() == Errc::not_found &&
                               RemoteSegment::join_group(node.session, unicast_sign_of(id), 0,
                                                         {.adapter = adapter, .home = peer});
  return is_group_member ? reach_group(node, id, adapter) : std::move(segment);
}

Result<std::shared_ptr<FarSegment>> connect_segment(const std::shared_ptr<const Node>& node,
                                                    std::optional<NodeId> peer, unsigned id,
                                                    AdapterNo adapter, unsigned timeout) {
  RemoteSegment segment = TRY(node->explained(
      peer ? reach_node(*node, *peer, id, adapter) : await_group(*node, id, adapter, timeout),
      adapter));
  return std::make_shared<FarSegment>(node, std::move(segment),
                                      peer ? number(*peer) : DIS_BROADCAST_NODEID_GROUP_ALL);
}

CallbackThread::Step event_step(const std::shared_ptr<FarSegment>& segment,
                                sci_cb_remote_segment_t callback, void* arg, unsigned flags) {
  if (!wants_callback(flags, callback)) {
    return {};
  }
  return [segment, callback, arg] {
    const auto event = segment->next_event(kForever);
    return event && segment->callbacks.deliver([&] {
      return callback(arg, segment->handle(), event->reason, SCI_ERR_OK);
    });
  };
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCIConnectSegment(sci_desc_t sd, sci_remote_segment_t* segment, unsigned node, unsigned id,
                       unsigned adapter, sci_cb_remote_segment_t callback, void* callback_arg,
                       unsigned timeout, unsigned flags, sci_error_t* error) {
  constexpr unsigned kFlags = SCI_FLAG_USE_CALLBACK | SCI_FLAG_BROADCAST |
                              SCI_FLAG_ASYNCHRONOUS_CONNECT | SCI_FLAG_DMA_GLOBAL;
  Call(flags, kFlags, error).run_whole([&]() -> Result<> {
    const auto descriptor = TRY(find<Descriptor>(sd));
    TRY(require_pointers(segment));
    const AdapterNo through = TRY(descriptor->node->adapter(adapter));
    const std::optional<NodeId> peer = TRY(descriptor->node->peer_or_everyone(node, flags));
    const auto made = TRY(connect_segment(descriptor->node, peer, id, through, timeout));
    made->owes_connect_event = has(flags, SCI_FLAG_ASYNCHRONOUS_CONNECT);
    return publish(made, *descriptor, segment, event_step(made, callback, callback_arg, flags));
  });
}

void SCIDisconnectSegment(sci_remote_segment_t segment, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&]() -> Result<> {
    if (TRY(find<FarSegment>(segment))->connection->maps != 0) {
      return refuse(SCI_ERR_BUSY, "the segment is mapped; call SCIUnmapSegment() first");
    }
    return release<FarSegment>(segment);
  });
}

size_t SCIGetRemoteSegmentSize(sci_remote_segment_t segment) {
  return read_or<FarSegment>(segment, size_t{0},
                             [](const FarSegment& far) { return far.connection->segment.size(); });
}

unsigned SCIGetRemoteSegmentId(sci_remote_segment_t segment) {
  return read_or<FarSegment>(
      segment, 0U, [](const FarSegment& far) { return number(far.connection->segment.id()); });
}

unsigned SCIGetRemoteSegmentNodeId(sci_remote_segment_t segment) {
  return read_or<FarSegment>(segment, 0U, [](const FarSegment& far) { return far.node_id; });
}

sci_segment_cb_reason_t SCIWaitForRemoteSegmentEvent(sci_remote_segment_t segment,
                                                     sci_error_t* status, unsigned timeout,
                                                     unsigned flags, sci_error_t* error) {
  SegmentEvent event;
  Call(flags, 0, error).run([&] {
    return with<FarSegment>(segment, [&](FarSegment& far) -> Result<> {
      event = TRY(far.await_event(timeout));
      store_if_wanted(status, SCI_ERR_OK);
      return {};
    });
  });
  return event.reason;
}
