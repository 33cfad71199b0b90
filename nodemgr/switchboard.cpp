#include "nodemgr/switchboard.hpp"

#include <algorithm>

#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::nodemgr {
namespace {

/// Whether each end gets an inbox, as opposed to the caller reaching memory that exists.
bool is_two_way(local::Kind kind) {
  return kind != local::Kind::segment && kind != local::Kind::group;
}

/// What the callee's switchboard replies.
struct Answer {
  std::string for_adapter{};
  std::uint32_t lead = 0;
  auto fields() { return std::tie(for_adapter, lead); }
};

Grant grant_of(const Entry& entry, const Call& call) {
  return {entry.contents.memory, entry.access_for(call.user)};
}

Result<local::ConnectionEnd> complete(Adapter& adapter, local::ConnectionEnd end,
                                      const Result<std::string>& reply) {
  const auto answer = local::unpack<Answer>({TRY(reply)});
  if (!answer) {
    return fail(Errc::protocol_error, "the manager of node {} gave a malformed answer",
                number(end.far.node));
  }
  TRY(adapter.complete(end.ticket, answer->for_adapter));
  end.far_lead = answer->lead;
  return end;
}

}  // namespace

Result<> Switchboard::check_member(NodeId node) const {
  const std::vector<NodeId>& nodes = node_.settings.nodes;
  if (!std::binary_search(nodes.begin(), nodes.end(), node)) {
    return fail(Errc::no_such_node, "there is no node {} in this cluster; use one of {}",
                number(node), nodes_text(nodes));
  }
  return {};
}

os::Memory Switchboard::memory_to_serve(const Entry& segment, const Adapter& adapter) {
  return adapter.can_map() ? os::Memory{} : segment.contents.memory;
}

Result<Adapter*> Switchboard::adapter_for(local::Far far) const {
  TRY(check_member(far.node));
  TRY(local::check_adapter(node_.settings.node, far.adapter, node_.adapters.size()));
  return node_.adapters[static_cast<std::size_t>(far.adapter)].get();
}

Result<Adapter*> Switchboard::route_to(local::Far far) const {
  Adapter* const adapter = TRY(adapter_for(far));
  TRY(adapter->check_link(far.node));
  return adapter;
}

Result<Grant> Switchboard::callers_grant(const os::Credentials& user,
                                         const local::Connect& request) const {
  if (is_two_way(request.key.kind)) {
    return Grant{TRY(node_.pool.allocate(user.uid, request.own_inbox_size)), Access::read_write};
  }
  // A returning member's memory goes to the home as it is, for the home to judge.
  return request.key.kind == local::Kind::group && request.group_memory
             ? Grant{request.group_memory, Access::read_write}
             : Grant{};
}

Result<> Switchboard::connect(const os::Credentials& user, const local::Connect& request,
                              const OnConnected& on_connected) {
  if (!TRY(route_to(request.far))->can_map() && request.key.kind == local::Kind::group) {
    return fail(Errc::not_supported,
                "a multicast group is mapped memory, which the fabric of adapter {} does not have; "
                "use channels",
                number(request.far.adapter));
  }
  if (request.key.kind > local::Kind::channel_end ||
      request.greeting.size() > local::kMaxGreetingBytes) {
    return fail(Errc::protocol_error, "malformed request: a bad kind or greeting; use libsisci");
  }
  auto charge = std::make_shared<Accounts::Charge>(TRY(node_.accounts.charge_object(user.uid)));
  if (request.far.node == node_.settings.node) {
    return dial(user, request, on_connected);
  }
  const auto start = [this, user, request, charge, on_connected](const CallQueue::OnEnd& on_end) {
    return dial(user, request, [charge, on_connected, on_end](Result<local::ConnectionEnd> end) {
      on_connected(std::move(end));
      on_end();
    });
  };
  queue_.add(user.uid, request.far.node,
             {start, [on_connected](const Error& error) { on_connected(Failure(error)); }});
  return {};
}

Result<> Switchboard::dial(const os::Credentials& user, const local::Connect& request,
                           const OnConnected& on_connected) {
  Adapter* const adapter = TRY(route_to(request.far));
  const Grant grant = TRY(callers_grant(user, request));
  const Call call{.from = {node_.settings.node, request.far.adapter},
                  .user = user,
                  .key = request.key,
                  .size = request.far_size,
                  .group_permissions = request.group_permissions,
                  .rejoining = static_cast<bool>(request.group_memory),
                  .greeting = request.greeting};
  const local::ConnectionEnd end{
      .far = request.far, .inbox = is_two_way(request.key.kind) ? grant.memory : os::Memory{}};
  return adapter->dial_later(
      request.far.node, grant,
      [this, adapter, call, end, on_connected](Result<Adapter::Dialled> dialled) {
        if (dialled) {
          place_call(call, end, *adapter, std::move(*dialled), on_connected);
        } else {
          on_connected(Failure(dialled.error()));
        }
      });
}

void Switchboard::place_call(Call call, local::ConnectionEnd end, Adapter& adapter,
                             Adapter::Dialled dialled, const OnConnected& on_connected) {
  const NodeId callee = end.far.node;
  call.fabric = std::move(dialled.call);
  end.ticket = std::move(dialled.ticket);
  auto on_reply = [&adapter, end = std::move(end),
                   on_connected](const Result<std::string>& reply) mutable {
    on_connected(complete(adapter, std::move(end), reply));
  };
  if (callee == node_.settings.node) {
    on_reply(answer(call));
  } else {
    node_.peers->call(callee, call, std::move(on_reply));
  }
}

Result<> Switchboard::probe(const os::Credentials& user, local::Far far,
                            const OnProbed& on_probed) {
  TRY(route_to(far));
  if (far.node == node_.settings.node) {
    on_probed({});
    return {};
  }
  auto charge = std::make_shared<Accounts::Charge>(TRY(node_.accounts.charge_object(user.uid)));
  const auto start = [this, far, charge, on_probed](const CallQueue::OnEnd& on_end) {
    node_.peers->probe(far, [charge, on_probed, on_end](const Result<>& reply) {
      on_probed(reply);
      on_end();
    });
    return Result<>();
  };
  queue_.add(user.uid, far.node,
             {start, [on_probed](const Error& error) { on_probed(Failure(error)); }});
  return {};
}

Result<std::string> Switchboard::answer(const Call& call) {
  Adapter& adapter = *TRY(adapter_for(call.from));
  // First, so that any refusal below also drops the caller's line.
  os::Packet ticket = TRY(adapter.pick_up(call.from.node, call.fabric));
  TRY(adapter.check_link(call.from.node));
  if (call.key.kind == local::Kind::group) {
    std::string reply = TRY(node_.groups.join(call, adapter, std::move(ticket)));
    return local::pack(Answer{std::move(reply)}).bytes;
  }

  const Access needed = is_two_way(call.key.kind) ? Access::read_write : Access::read;
  Entry& entry = *TRY(node_.directory.look_up(call.key, call.from.adapter, call.user, needed));
  TRY(node_.directory.check_backlog(call.key, entry, kBacklogLimit));
  std::string reply = TRY(entry.shared ? put_through_to_all(call, entry, adapter, std::move(ticket))
                                       : put_through(call, entry, adapter, std::move(ticket)));
  return local::pack(Answer{std::move(reply), entry.contents.lead}).bytes;
}

Result<std::string> Switchboard::put_through(const Call& call, Entry& entry, Adapter& adapter,
                                             os::Packet ticket) {
  const bool two_way = is_two_way(call.key.kind);
  // The caller pays for both inboxes, so that it cannot spend the owner's quota.
  const os::Memory inbox = two_way ? TRY(node_.pool.allocate(call.user.uid, call.size))
                                   : memory_to_serve(entry, adapter);
  std::string reply = TRY(
      adapter.answer(ticket, two_way ? Grant{inbox, Access::read_write} : grant_of(entry, call)));
  entry.tell_holders(local::Incoming{.end = {call.from, std::move(ticket), inbox},
                                     .greeting = call.greeting,
                                     .uid = call.user.uid,
                                     .gid = call.user.gid});
  return reply;
}

Result<std::string> Switchboard::put_through_to_all(const Call& call, Entry& entry,
                                                    Adapter& adapter, os::Packet ticket) {
  Accounts::Charge charge = TRY(node_.accounts.charge_object(call.user.uid));
  TRY(adapter.take_shown_memory(ticket));  // Which only one of the holders could do.
  std::string reply = TRY(adapter.answer(ticket, grant_of(entry, call)));
  local::ConnectionEnd end;
  end.far = call.from;
  end.ticket = std::move(ticket);
  end.inbox = memory_to_serve(entry, adapter);
  end.shared_as = local::new_name();
  entry.share_end({std::move(end), std::move(charge)});
  return reply;
}

}  // namespace porpoise::nodemgr
