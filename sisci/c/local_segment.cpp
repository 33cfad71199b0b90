// The functions on local segments.
#include "sisci/c/segment.hpp"

namespace porpoise::c {
namespace {

constexpr unsigned kEveryAdapter = ~0U;

using MadeSegment = Result<std::shared_ptr<OwnSegment>>;

/// A size of zero joins only a group that exists.
MadeSegment join_group(const std::shared_ptr<const Node>& node, unsigned id, std::size_t size) {
  const auto join_through = [&](AdapterNo adapter) {
    return RemoteSegment::join_group(node->session, GroupId{id}, size,
                                     {.adapter = adapter, .permissions = node->permissions});
  };
  // The call names no adapter.
  auto group = join_through({});
  for (const AdapterInfo& adapter : node->session.adapters()) {
    if (!group && group.error().code() == Errc::link_down && adapter.number != AdapterNo{}) {
      group = join_through(adapter.number);
    }
  }
  RemoteSegment joined = TRY(std::move(group));
  Mapping memory = TRY(joined.map({.size = size != 0 ? size : joined.size()}));
  auto segment = std::make_shared<OwnSegment>(node, std::move(joined), std::move(memory));
  segment->id = id;
  return segment;
}

MadeSegment create_plain(const std::shared_ptr<const Node>& node, unsigned id, std::size_t size,
                         unsigned flags) {
  const bool any_id = has(flags, SCI_FLAG_AUTO_ID | SCI_FLAG_PRIVATE);
  const auto wanted = any_id ? std::nullopt : std::optional(SegmentId{id});
  auto segment = std::make_shared<OwnSegment>(
      node, TRY(has(flags, SCI_FLAG_EMPTY)
                    ? LocalSegment::create_empty(node->session, wanted, node->permissions)
                    : LocalSegment::create(node->session, wanted, size, node->permissions)));
  segment->id = has(flags, SCI_FLAG_AUTO_ID) ? number(segment->plain->id()) : id;
  segment->capacity = size;
  return segment;
}

MadeSegment attach_plain(const std::shared_ptr<const Node>& node, unsigned id) {
  auto segment =
      std::make_shared<OwnSegment>(node, TRY(LocalSegment::join(node->session, SegmentId{id})));
  segment->id = id;
  return segment;
}

CallbackThread::Step event_step(const std::shared_ptr<OwnSegment>& segment,
                                sci_cb_local_segment_t callback, void* arg, unsigned flags) {
  if (!wants_callback(flags, callback)) {
    return {};
  }
  return [segment, callback, arg] {
    const auto event = segment->next_event(kForever);
    return event && segment->callbacks.deliver([&] {
      return callback(arg, segment->handle(), event->reason, event->node, event->adapter,
                      SCI_ERR_OK);
    });
  };
}

Result<> require_not_private(const OwnSegment& segment) {
  if (has(segment.flags, SCI_FLAG_PRIVATE)) {
    return fail(Errc::invalid_state, "segment {} was created with SCI_FLAG_PRIVATE", segment.id);
  }
  return {};
}

Result<> require_prepared(const OwnSegment& segment, AdapterNo adapter, sci_error_t otherwise) {
  TRY(require_not_private(segment));
  if (!segment.is_prepared(adapter)) {
    return refuse(otherwise, "call SCIPrepareSegment() for segment {} and adapter {} first",
                  segment.id, number(adapter));
  }
  return {};
}

/// A group's memory is always on offer. Only the way to it by this node's id comes and goes.
Result<> offer_unicast(OwnSegment& member, bool offered) {
  const Node& node = *member.node;
  const std::lock_guard lock(member.unicast_mutex);
  member.unicast_sign.reset();
  if (offered && has(member.flags, SCI_FLAG_ALLOW_UNICAST)) {
    member.unicast_sign = TRY(
        RemoteSegment::join_group(node.session, unicast_sign_of(member.id), 1,
                                  {.home = node.session.node(), .permissions = node.permissions}));
  }
  return {};
}

Withdraw withdrawal_for(unsigned flags) {
  if (has(flags, SCI_FLAG_FORCE_DISCONNECT)) {
    return Withdraw::force;
  }
  return has(flags, SCI_FLAG_NOTIFY) ? Withdraw::notify : Withdraw::quietly;
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCICreateSegment(sci_desc_t sd, sci_local_segment_t* segment, unsigned id, size_t size,
                      sci_cb_local_segment_t callback, void* callback_arg, unsigned flags,
                      sci_error_t* error) {
  constexpr unsigned kFlags = SCI_FLAG_USE_CALLBACK | SCI_FLAG_EMPTY | SCI_FLAG_PRIVATE |
                              SCI_FLAG_AUTO_ID | SCI_FLAG_BROADCAST | SCI_FLAG_ALLOW_UNICAST |
                              SCI_FLAG_DMA_GLOBAL | SCI_FLAG_DMA_SOURCE_ONLY;
  Call(flags, kFlags, error).run_whole([&]() -> Result<> {
    const auto descriptor = TRY(find<Descriptor>(sd));
    TRY(require_pointers(segment));
    const bool in_group = has(flags, SCI_FLAG_BROADCAST);
    if (size == 0 && (in_group || !has(flags, SCI_FLAG_EMPTY))) {
      return refuse(SCI_ERR_SIZE_ALIGNMENT, "a segment needs at least one byte");
    }
    if (in_group && has(flags, SCI_FLAG_AUTO_ID)) {
      return refuse(SCI_ERR_ILLEGAL_FLAG, "a multicast group's members must agree on its id");
    }
    const auto made = TRY(in_group ? join_group(descriptor->node, id, size)
                                   : create_plain(descriptor->node, id, size, flags));
    made->flags = flags;
    return publish(made, *descriptor, segment, event_step(made, callback, callback_arg, flags));
  });
}

void SCIAttachLocalSegment(sci_desc_t sd, sci_local_segment_t* segment, unsigned id, size_t* size,
                           sci_cb_local_segment_t callback, void* callback_arg, unsigned flags,
                           sci_error_t* error) {
  Call(flags, SCI_FLAG_USE_CALLBACK | SCI_FLAG_BROADCAST, error).run_whole([&]() -> Result<> {
    const auto descriptor = TRY(find<Descriptor>(sd));
    TRY(require_pointers(segment));
    const auto made = TRY(has(flags, SCI_FLAG_BROADCAST) ? join_group(descriptor->node, id, 0)
                                                         : attach_plain(descriptor->node, id));
    made->prepared = kEveryAdapter;  // As another holder may have done.
    store_if_wanted(size, made->size());
    return publish(made, *descriptor, segment, event_step(made, callback, callback_arg, flags));
  });
}

void SCIShareSegment(sci_local_segment_t segment, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&]() -> Result<> {
    const auto own = TRY(find<OwnSegment>(segment));
    TRY(require_not_private(*own));
    TRY(own->plain ? own->plain->share() : Result<>());
    own->prepared = kEveryAdapter;  // As another holder may do.
    return {};
  });
}

void SCIRegisterSegmentMemory(void* address, size_t size, sci_local_segment_t segment,
                              unsigned flags, sci_error_t* error) {
  Call(flags, SCI_FLAG_LOCK_USER_MEM, error).run_whole([&]() -> Result<> {
    const auto own = TRY(find<OwnSegment>(segment));
    if (!own->plain) {
      return fail(Errc::invalid_state, "a multicast group's memory is its home node's");
    }
    if (size == 0) {
      return refuse(SCI_ERR_SIZE_ALIGNMENT, "a segment needs at least one byte");
    }
    if (own->capacity != 0 && size > own->capacity && own->size() == 0) {
      return fail(Errc::out_of_range, "segment {} was created for {} bytes, not {}", own->id,
                  own->capacity, size);
    }
    return recoded(
        own->plain->attach({static_cast<std::byte*>(address), size}, PartialPages::expose),
        {{Errc::invalid_argument, SCI_ERR_ILLEGAL_ADDRESS},
         {Errc::not_supported, SCI_ERR_SIZE_ALIGNMENT}});
  });
}

void SCIPrepareSegment(sci_local_segment_t segment, unsigned adapter, unsigned flags,
                       sci_error_t* error) {
  constexpr unsigned kFlags = SCI_FLAG_DMA_SOURCE_ONLY | SCI_FLAG_DMA_GLOBAL | SCI_FLAG_BROADCAST;
  Call(flags, kFlags, error).run_whole([&]() -> Result<> {
    const auto own = TRY(find<OwnSegment>(segment));
    const AdapterNo through = TRY(own->node->adapter(adapter));
    if (own->size() == 0) {
      return fail(Errc::invalid_state, "call SCIRegisterSegmentMemory() for segment {} first",
                  own->id);
    }
    own->prepared |= 1U << number(through);
    return {};
  });
}

void SCISetSegmentAvailable(sci_local_segment_t segment, unsigned adapter, unsigned flags,
                            sci_error_t* error) {
  Call(flags, SCI_FLAG_BROADCAST, error).run_whole([&]() -> Result<> {
    const auto own = TRY(find<OwnSegment>(segment));
    const AdapterNo through = TRY(own->node->adapter(adapter));
    TRY(require_prepared(*own, through, SCI_ERR_SEGMENT_NOT_PREPARED));
    return own->plain ? own->plain->export_on(through) : offer_unicast(*own, true);
  });
}

void SCISetSegmentUnavailable(sci_local_segment_t segment, unsigned adapter, unsigned flags,
                              sci_error_t* error) {
  constexpr unsigned kFlags = SCI_FLAG_NOTIFY | SCI_FLAG_FORCE_DISCONNECT | SCI_FLAG_BROADCAST;
  Call(flags, kFlags, error).run_whole([&]() -> Result<> {
    const auto own = TRY(find<OwnSegment>(segment));
    const AdapterNo through = TRY(own->node->adapter(adapter));
    TRY(require_prepared(*own, through, SCI_ERR_ILLEGAL_OPERATION));
    return own->plain ? own->plain->withdraw(withdrawal_for(flags), through)
                      : offer_unicast(*own, false);
  });
}

void SCIRemoveSegment(sci_local_segment_t segment, unsigned flags, sci_error_t* error) {
  Call(flags, SCI_FLAG_FORCE_REMOVE, error).run_whole([&] { return release<OwnSegment>(segment); });
}

unsigned SCIGetLocalSegmentId(sci_local_segment_t segment) {
  return read_or<OwnSegment>(segment, 0U, [](const OwnSegment& own) { return own.id; });
}

size_t SCIGetLocalSegmentSize(sci_local_segment_t segment) {
  return read_or<OwnSegment>(segment, size_t{0}, [](const OwnSegment& own) {
    return own.size() != 0 ? own.size() : own.capacity;
  });
}

sci_segment_cb_reason_t SCIWaitForLocalSegmentEvent(sci_local_segment_t segment, unsigned* node,
                                                    unsigned* adapter, unsigned timeout,
                                                    unsigned flags, sci_error_t* error) {
  SegmentEvent event;
  Call(flags, 0, error).run([&] {
    return with<OwnSegment>(segment, [&](OwnSegment& own) -> Result<> {
      event = TRY(own.await_event(timeout));
      store_if_wanted(node, event.node);
      store_if_wanted(adapter, event.adapter);
      return {};
    });
  });
  return event.reason;
}
