// Between the node manager's types and those on the wire.
#pragma once

#include "nodemgr/base/call.hpp"
#include "proto/peer.pb.h"
#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr::rpc {

constexpr std::uint32_t kVersion = 1;

inline void write(local::Far from, proto::Caller& out) {
  out.set_version(kVersion);
  out.set_node(number(from.node));
  out.set_adapter(number(from.adapter));
}

inline Result<local::Far> read(const proto::Caller& in) {
  if (in.version() != kVersion) {
    return fail(Errc::version_mismatch,
                "peer protocol version {} met version {}; run node managers of the same release",
                in.version(), kVersion);
  }
  if (in.node() > UINT16_MAX || in.adapter() >= local::kMaxAdapters) {
    return fail(Errc::protocol_error, "a node manager named itself wrongly");
  }
  return local::Far{static_cast<NodeId>(in.node()), static_cast<AdapterNo>(in.adapter())};
}

inline void write(const Call& call, proto::ConnectRequest& out) {
  write(call.from, *out.mutable_caller());
  out.mutable_user()->set_uid(call.user.uid);
  out.mutable_user()->set_gid(call.user.gid);
  out.mutable_user()->mutable_groups()->Add(call.user.groups.begin(), call.user.groups.end());
  out.set_kind(number(call.key.kind));
  out.set_id(call.key.id);
  out.set_size(call.size);
  proto::Permissions& permissions = *out.mutable_group_permissions();
  permissions.set_owner(number(call.group_permissions.owner));
  permissions.set_group(number(call.group_permissions.group));
  permissions.set_others(number(call.group_permissions.others));
  if (call.group_permissions.group_id) {
    permissions.set_group_id(*call.group_permissions.group_id);
  }
  out.set_rejoining(call.rejoining);
  out.set_greeting(call.greeting);
  out.set_fabric(call.fabric);
}

inline Result<Call> read(const proto::ConnectRequest& in) {
  const local::Far from = TRY(read(in.caller()));
  const proto::Permissions& permissions = in.group_permissions();
  if (in.kind() > number(local::Kind::channel_end) ||
      in.greeting().size() > local::kMaxGreetingBytes ||
      std::max({permissions.owner(), permissions.group(), permissions.others()}) >
          number(Access::read_write)) {
    return fail(Errc::protocol_error, "node {} sent a malformed call", number(from.node));
  }
  return Call{.from = from,
              .user = {.uid = in.user().uid(),
                       .gid = in.user().gid(),
                       .groups = {in.user().groups().begin(), in.user().groups().end()}},
              .key = {static_cast<local::Kind>(in.kind()), in.id()},
              .size = in.size(),
              .group_permissions = {.owner = static_cast<Access>(permissions.owner()),
                                    .group = static_cast<Access>(permissions.group()),
                                    .others = static_cast<Access>(permissions.others()),
                                    .group_id = permissions.has_group_id()
                                                    ? std::optional<gid_t>(permissions.group_id())
                                                    : std::nullopt},
              .rejoining = in.rejoining(),
              .greeting = in.greeting(),
              .fabric = in.fabric()};
}

inline void write(const Error& error, proto::Refusal& out) {
  out.set_code(number(error.code()));
  out.set_message(error.message());
}

inline Error read(const proto::Refusal& in) { return {static_cast<Errc>(in.code()), in.message()}; }

}  // namespace porpoise::nodemgr::rpc
