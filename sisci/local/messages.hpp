// The local protocol: what a program and its node manager say to each other.
// The order of fields and of Message's alternatives is the wire format. A released message never
// changes: add a new one at the end, and send it only to those who have shown that they know it.
#pragma once

#include <variant>

#include "sisci/local/admin_messages.hpp"
#include "sisci/local/ip_messages.hpp"
#include "sisci/local/pool_messages.hpp"
#include "sisci/local/session_messages.hpp"
#include "sisci/local/socket_messages.hpp"

namespace porpoise::local {

constexpr std::uint16_t kVersion = 1;

using Message =
    std::variant<Refusal, Done, Hello, Welcome, Register, Registered, Allocate, Allocated, Update,
                 ReportUse, Unregister, Connect, ConnectionEnd, Probe, Follow, Incoming,
                 LinksChanged, PeerNews, GetStatus, Status, ListEntries, EntryPage, SetLink, Stop,
                 Share, Join, Joined, KeepEnd, DropEnd, GetSockets, SocketSummary, SetSockets,
                 ListSockets, SocketPage, Members, TrafficWanted, ReportTraffic, ListHosts,
                 HostPage, IpSettings, ReportInterface, InterfaceState, GetInterface, GetPool,
                 PoolPlan, PoolChanged, ReportPool, FetchPackage, PackagePiece>;

template <class T>
concept Request = requires {
  typename T::Reply;
};

/// Ties a reply to its request. Zero asks for no reply, or marks a message sent unasked.
enum class RequestId : std::uint32_t {};

struct Envelope {
  RequestId id{};
  Result<Message> message;
};

os::Packet encode(RequestId id, Message message);

/// The id is kept where it could be read, so that even a bad request can be answered.
Envelope decode(const os::Packet& packet);

/// What `message` means as the answer to a request that wants a `Reply`.
template <class Reply, class Variant>
Result<Reply> reply_in(Result<Variant> message, const char* if_unfit) {
  if (!message) {
    return tl::unexpected(std::move(message.error()));
  }
  if (auto* reply = std::get_if<Reply>(&*message)) {
    return std::move(*reply);
  }
  if (auto* refusal = std::get_if<Refusal>(&*message)) {
    return tl::unexpected(Error(refusal->code, std::move(refusal->message)));
  }
  return tl::unexpected(Error::fixed(Errc::protocol_error, if_unfit));
}

template <class Reply>
Result<Reply> as_reply(Result<Message> message) {
  return reply_in<Reply>(std::move(message), "the node manager's reply does not fit the request");
}

}  // namespace porpoise::local
