// The local protocol: what a program and its node manager say to each other.
// The order of fields and of Message's alternatives is the wire format. Add only at the end.
#pragma once

#include <variant>

#include "sisci/local/pool.hpp"
#include "sisci/os/region.hpp"
#include "sisci/os/unix_socket.hpp"

namespace porpoise::local {

constexpr std::uint16_t kVersion = 1;
constexpr std::size_t kMaxNodes = 1024;
constexpr std::size_t kMaxAdapters = 8;
constexpr std::size_t kMaxGreetingBytes = 256;

/// Only the cluster's user and root may listen on the ports from here up to 2^31.
constexpr std::uint32_t kFirstReservedPort = 0x7FFF'FF00;
constexpr std::uint32_t kReservedPorts = 256;
constexpr Port kInterfacePort{kFirstReservedPort};
constexpr Port kWorkerPort{kFirstReservedPort + 1};

/// How often those who have lost a manager try it again.
constexpr std::chrono::milliseconds kRedialPeriod{100};

/// A restarted manager serves only returning programs for this long, so they get their ids back.
constexpr std::chrono::milliseconds kRestartGrace{500};

/// What the directory holds. Each kind has its own ids.
enum class Kind : std::uint8_t {
  segment,
  interrupt,
  data_interrupt,
  port,
  group,        ///< Held by its home's manager, not by a program.
  channel_end,  ///< Where a channel's peer opens a new path. Its id is a secret.
};

struct Key {
  Kind kind{};
  std::uint64_t id = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison that the compiler writes.
  friend auto operator<=>(const Key&, const Key&) = default;
  auto fields() { return std::tie(kind, id); }
};

std::string_view name(Kind kind);

/// Such as "segment 7".
std::string describe(Key key);

/// A program's own name for one of its directory entries.
enum class EntryHandle : std::uint64_t {};

/// Bit n stands for adapter n.
using AdapterMask = std::uint32_t;
constexpr AdapterMask kAllAdapters = (1U << kMaxAdapters) - 1;
constexpr AdapterMask mask_of(AdapterNo adapter) { return 1U << static_cast<unsigned>(adapter); }

/// Succeeds if `node`, with its `count` adapters, has this one.
Result<> check_adapter(NodeId node, AdapterNo adapter, std::size_t count);

struct Empty {
  static auto fields() { return std::tie(); }
};

/// The reply to any request that failed. It is the same in every version.
struct Refusal {
  Errc code{};
  std::string message{};
  auto fields() { return std::tie(code, message); }
};

/// The reply to a request that has nothing else to say.
struct Done : Empty {};

// ---- Joining a node.

struct AdapterDescription {
  std::string fabric{};
  os::Packet details{};  ///< For that fabric's code in the library.
  auto fields() { return std::tie(fabric, details); }
};

struct Welcome {
  NodeId node{};
  std::vector<NodeId> nodes{};
  std::vector<AdapterDescription> adapters{};
  auto fields() { return std::tie(node, nodes, adapters); }
};

struct Hello {
  using Reply = Welcome;
  bool returning = false;  ///< The program knew this manager's predecessor.
  auto fields() { return std::tie(returning); }
};

// ---- Directory entries.

/// A segment's bytes: all of `memory` but its first `lead`, which is less than a page.
struct Contents {
  os::Memory memory{};
  std::uint32_t lead = 0;

  [[nodiscard]] std::uint64_t size() const { return memory.size - lead; }
  auto fields() { return std::tie(memory, lead); }
};

struct Registered {
  std::uint64_t id = 0;
  auto fields() { return std::tie(id); }
};

struct Register {
  using Reply = Registered;
  EntryHandle handle{};
  Kind kind{};
  std::optional<std::uint64_t> id{};
  Permissions permissions{};
  AdapterMask exported = 0;
  Contents contents{};  ///< From Allocate, here or at a predecessor.
  bool shared = false;  ///< Others who held it at a predecessor may have returned first.
  auto fields() { return std::tie(handle, kind, id, permissions, exported, contents, shared); }
};

struct Allocated {
  os::Memory memory{};
  auto fields() { return std::tie(memory); }
};

/// Asks for memory, which no entry holds until Register or Update gives it one.
struct Allocate {
  using Reply = Allocated;
  std::uint64_t size = 0;
  auto fields() { return std::tie(size); }
};

/// The manager passes it on, unasked, to the other holders of a shared segment.
struct Update {
  using Reply = Done;
  EntryHandle handle{};
  AdapterMask offered = 0;
  AdapterMask withdrawn = 0;
  Contents contents{};

  [[nodiscard]] AdapterMask applied_to(AdapterMask exported) const {
    return (exported | offered) & ~withdrawn;
  }
  auto fields() { return std::tie(handle, offered, withdrawn, contents); }
};

/// For `porpoise segments`; connections themselves are no business of the manager's.
struct ReportUse {
  using Reply = Done;
  EntryHandle handle{};
  std::uint32_t connections = 0;
  auto fields() { return std::tie(handle, connections); }
};

struct Unregister {
  using Reply = Done;
  EntryHandle handle{};
  auto fields() { return std::tie(handle); }
};

// ---- Connections.

/// Where a connection leads, and by which fabric.
struct Far {
  NodeId node{};
  AdapterNo adapter{};
  auto fields() { return std::tie(node, adapter); }
};

/// The error for a link that an admin has disabled.
Error link_disabled(Far link);

/// The error for two nodes that a fabric does not join.
Error no_direct_link(Far link, NodeId peer);

/// One end of a new connection.
struct ConnectionEnd {
  Far far{};
  os::Packet ticket{};  ///< For the adapter's fabric code in the library.
  /// What the other end reaches here, if it is a two-way connection or the fabric cannot map.
  os::Memory inbox{};
  std::uint32_t far_lead = 0;  ///< As in Contents.
  /// Not zero if all holders of a segment have this end. It then reaches no memory.
  std::uint64_t shared_as = 0;
  auto fields() { return std::tie(far, ticket, inbox, far_lead, shared_as); }
};

/// A value for `shared_as` that no other end has.
std::uint64_t new_name();

struct Connect {
  using Reply = ConnectionEnd;
  Far far{};
  Key key{};
  std::uint64_t own_inbox_size = 0;
  std::uint64_t far_size = 0;  ///< Of the far end's inbox, or of a group that is to be made.
  Permissions group_permissions{};
  os::Memory group_memory{};  ///< Only when rejoining a group whose home has restarted.
  std::string greeting{};     ///< For the far end's library.
  auto fields() {
    return std::tie(far, key, own_inbox_size, far_size, group_permissions, group_memory, greeting);
  }
};

struct Probe {
  using Reply = Done;
  Far far{};
  auto fields() { return std::tie(far); }
};

/// Asks for PeerNews and LinksChanged about a node.
struct Follow {
  using Reply = Done;
  NodeId node{};
  auto fields() { return std::tie(node); }
};

// ---- Segments with several holders.

struct Share {
  using Reply = Done;
  EntryHandle handle{};
  auto fields() { return std::tie(handle); }
};

struct Joined {
  Permissions permissions{};
  Contents contents{};
  auto fields() { return std::tie(permissions, contents); }
};

/// An Update, and an Incoming for each connection, come ahead of the reply.
struct Join {
  using Reply = Joined;
  EntryHandle handle{};
  std::uint64_t id = 0;
  auto fields() { return std::tie(handle, id); }
};

/// Hands the manager a connection that it may not know, for the other holders, now and later.
struct KeepEnd {
  using Reply = Done;
  EntryHandle handle{};
  ConnectionEnd end{};
  auto fields() { return std::tie(handle, end); }
};

struct DropEnd {
  using Reply = Done;
  EntryHandle handle{};
  std::uint64_t shared_as = 0;
  auto fields() { return std::tie(handle, shared_as); }
};

// ---- Sent unasked by the manager.

struct Incoming {
  EntryHandle handle{};
  ConnectionEnd end{};
  std::string greeting{};
  uid_t uid = UINT32_MAX;  ///< The caller's, unless the entry is a shared segment.
  gid_t gid = UINT32_MAX;
  auto fields() { return std::tie(handle, end, greeting, uid, gid); }
};

struct LinksChanged : Empty {};

struct PeerNews {
  NodeId node{};
  bool manager_running = false;
  auto fields() { return std::tie(node, manager_running); }
};

/// The cluster's nodes have changed.
struct Members {
  std::vector<NodeId> nodes{};
  auto fields() { return std::tie(nodes); }
};

/// Asks for a ReportTraffic. It is sent only while an admin looks, so idle programs sleep on.
struct TrafficWanted : Empty {};

/// What a program has moved through each adapter since it last said. It also says when a
/// connection ends.
struct ReportTraffic {
  using Reply = Done;
  std::vector<std::uint64_t> bytes{};
  bool was_asked = false;
  auto fields() { return std::tie(bytes, was_asked); }
};

// ---- Administration. These need no Hello.

struct AdapterStatus {
  std::string fabric{};
  std::string device{};  ///< The PCI addresses of its cards, joined by '+'.
  bool link_up = false;
  bool dma_engine = false;
  std::vector<std::string> problems{};  ///< Each with its cure.
  bool enabled = true;
  std::uint64_t seconds_unchanged = 0;  ///< How long link_up has had its value.
  std::uint64_t flaps = 0;              ///< How often a link has gone down.
  std::uint64_t bad_messages = 0;       ///< Between the drivers.

  // On eth.
  std::string interface {};
  std::vector<NamedCount> frames{};
  std::vector<NamedCount> drops{};
  std::vector<std::string> strangers{};  ///< Heard on the LAN, but not in the cluster.
  auto fields() {
    return std::tie(fabric, device, link_up, dma_engine, problems, enabled, seconds_unchanged,
                    flaps, bad_messages, interface, frames, drops, strangers);
  }
};

struct UserStatus {
  uid_t uid = 0;
  std::uint64_t memory = 0;
  std::uint64_t objects = 0;
  auto fields() { return std::tie(uid, memory, objects); }
};

struct RefusalCount {
  Errc code{};
  std::uint64_t count = 0;
  auto fields() { return std::tie(code, count); }
};

struct OtherHost {
  NodeId node{};
  std::string address{};  ///< HOST:PORT of its manager.
  auto fields() { return std::tie(node, address); }
};

/// In ascending order. An empty one is the end.
struct HostPage {
  std::vector<OtherHost> hosts{};
  auto fields() { return std::tie(hosts); }
};

struct ListHosts {
  using Reply = HostPage;
  NodeId after{};
  auto fields() { return std::tie(after); }
};

/// How a node stands with its network manager.
struct Management {
  std::string manager{};  ///< Its address. Empty if it is on this host, without TLS.
  std::string problem{};  ///< With its cure. Empty while the node attends it.
  std::int64_t certificate_expires = 0;
  auto fields() { return std::tie(manager, problem, certificate_expires); }
};

struct Status {
  NodeId node{};
  std::vector<NodeId> nodes{};
  std::vector<NodeId> elsewhere{};  ///< Those of `nodes` that are on other hosts.
  std::string release{};
  std::vector<AdapterStatus> adapters{};
  std::uint64_t programs = 0;
  std::uint64_t segments = 0;
  std::uint64_t memory = 0;
  std::uint64_t memory_limit = 0;
  std::uint64_t user_quota = 0;
  std::vector<UserStatus> users{};
  std::vector<RefusalCount> refusals{};
  std::optional<Management> management{};
  auto fields() {
    return std::tie(node, nodes, elsewhere, release, adapters, programs, segments, memory,
                    memory_limit, user_quota, users, refusals, management);
  }
};

struct GetStatus : Empty {
  using Reply = Status;
};

struct EntryStatus {
  Key key{};
  std::uint64_t size = 0;
  uid_t uid = 0;
  Permissions permissions{};
  AdapterMask exported = 0;
  std::uint32_t connections = 0;
  auto fields() { return std::tie(key, size, uid, permissions, exported, connections); }
};

/// One page of the directory, in key order. An empty one is the end.
struct EntryPage {
  std::vector<EntryStatus> entries{};
  auto fields() { return std::tie(entries); }
};

struct ListEntries {
  using Reply = EntryPage;
  std::optional<Key> after{};
  auto fields() { return std::tie(after); }
};

struct SetLink {
  using Reply = Done;
  AdapterNo adapter{};
  bool up = false;
  auto fields() { return std::tie(adapter, up); }
};

/// The manager also sends it, unasked, to its accelerator worker.
struct Stop : Empty {
  using Reply = Done;
};

// ---- SuperSockets, for the `porpoise` command. A reason is a sockets::Reason.

struct SocketSummary {
  bool on = true;
  std::uint64_t budget = 0;
  std::uint64_t spin_microseconds = 0;
  std::string rules{};
  std::uint64_t memory = 0;
  std::uint64_t leases = 0;
  std::uint64_t fabric_bytes = 0;
  std::uint64_t replayed_bytes = 0;
  std::uint64_t promotions = 0;
  std::uint64_t resets = 0;
  std::vector<std::uint64_t> demotions{};  ///< By reason.
  std::uint64_t datagrams = 0;
  std::uint64_t dropped_datagrams = 0;
  std::uint64_t resent_datagrams = 0;
  std::uint64_t lost_datagrams = 0;
  std::uint64_t on_interface = 0;  ///< How many have is_on_interface.
  auto fields() {
    return std::tie(on, budget, spin_microseconds, rules, memory, leases, fabric_bytes,
                    replayed_bytes, promotions, resets, demotions, datagrams, dropped_datagrams,
                    resent_datagrams, lost_datagrams, on_interface);
  }
};

struct GetSockets : Empty {
  using Reply = SocketSummary;
};

/// Changes what it names.
struct SetSockets {
  using Reply = Done;
  std::optional<bool> on{};
  std::optional<std::uint64_t> budget{};
  std::optional<std::uint64_t> spin_microseconds{};
  std::optional<std::string> rules{};
  auto fields() { return std::tie(on, budget, spin_microseconds, rules); }
};

struct SocketStatus {
  std::uint64_t inode = 0;
  std::string local{};
  std::string remote{};
  std::optional<Far> far{};  ///< While it is on the fabric.
  std::uint32_t reason = 0;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint8_t role = 0;         ///< A sockets::Role.
  bool is_on_interface = false;  ///< The kernel would carry it over dis0.
  auto fields() {
    return std::tie(inode, local, remote, far, reason, sent, received, role, is_on_interface);
  }
};

struct SocketUser {
  pid_t pid = 0;
  uid_t uid = 0;
  std::string problem{};  ///< With its own rules.
  std::vector<SocketStatus> sockets{};
  auto fields() { return std::tie(pid, uid, problem, sockets); }
};

struct SocketPage;

struct ListSockets {
  using Reply = SocketPage;
  std::uint64_t program = 0;
  std::uint64_t socket = 0;
  auto fields() { return std::tie(program, socket); }
};

/// A program may go on in the next page.
struct SocketPage {
  std::vector<SocketUser> programs{};
  std::optional<ListSockets> next{};
  auto fields() { return std::tie(programs, next); }
};

// ---- The IP interface.

struct IpSettings {
  std::vector<std::string> networks{};  ///< None if there is to be no interface.
  std::optional<std::uint32_t> mtu{};
  auto fields() { return std::tie(networks, mtu); }
};

struct InterfaceCounts {
  std::uint64_t packets_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t packets_received = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t channels = 0;
  std::vector<NamedCount> drops{};
  auto fields() {
    return std::tie(packets_sent, bytes_sent, packets_received, bytes_received, channels, drops);
  }
};

struct InterfaceStatus {
  std::vector<std::string> addresses{};  ///< Each with its prefix length.
  std::uint32_t mtu = 0;
  bool has_carrier = false;
  InterfaceCounts counts{};
  auto fields() { return std::tie(addresses, mtu, has_carrier, counts); }
};

/// From dis_ipd, which then gets LinksChanged also when the settings change.
struct ReportInterface {
  using Reply = IpSettings;
  std::optional<InterfaceStatus> status{};
  auto fields() { return std::tie(status); }
};

struct InterfaceState {
  IpSettings settings{};
  std::optional<InterfaceStatus> status{};  ///< While the interface exists.
  auto fields() { return std::tie(settings, status); }
};

struct GetInterface : Empty {
  using Reply = InterfaceState;
};

// ---- The accelerator pool.

/// A PoolChanged follows, once, when the answer is out of date.
struct GetPool : Empty {
  using Reply = PoolPlan;
};

struct PoolChanged : Empty {};

struct ReportPool {
  using Reply = Done;
  PoolStatus status{};
  auto fields() { return std::tie(status); }
};

/// An empty one is the end.
struct PackagePiece {
  std::string bytes{};
  auto fields() { return std::tie(bytes); }
};

/// For the worker: a piece of a package's manifest or code, from the network manager.
struct FetchPackage {
  using Reply = PackagePiece;
  std::string checksum{};
  bool is_code = false;
  std::uint64_t offset = 0;
  auto fields() { return std::tie(checksum, is_code, offset); }
};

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
