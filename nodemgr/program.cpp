#include "nodemgr/program.hpp"

#include "nodemgr/programs.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr {
namespace {

// Far above kBacklogLimit, since a returning holder tells of all its connections at once.
constexpr std::size_t kBacklogLimitForNews = 4096;
constexpr std::size_t kMostDeferred = 4;

template <class T>
Result<local::Message> as_message(Result<T> result) {
  return result ? Result<local::Message>(std::move(*result)) : Failure(std::move(result.error()));
}

bool is_returning(const local::Envelope& envelope) {
  const auto* hello = envelope.message ? std::get_if<local::Hello>(&*envelope.message) : nullptr;
  return hello != nullptr && hello->returning;
}

Failure malformed(const char* what) {
  return fail(Errc::protocol_error, "malformed request: {}; use libsisci", what);
}

}  // namespace

Program::~Program() {
  for (const auto& [handle, key] : keys_) {
    node_.directory.release(key, {this, handle});
  }
}

Result<> Program::attach(os::Fd socket, std::function<void()> on_closed) {
  socket_ = TRY(local::MessageSocket::open(
      node_.loop, std::move(socket),
      {.on_message = [this](local::Envelope envelope) { on_message(std::move(envelope)); },
       .on_closed = std::move(on_closed),
       .backlog_limit = kBacklogLimit,
       .lane = os::EventLoop::Lane{user_.uid},
       .on_descriptors_queued =
           [this](std::size_t count) {
             unsent_.emplace(node_.accounts.record_objects(user_.uid, count));
           }}));
  return {};
}

void Program::serve_deferred() {
  for (local::Envelope& envelope : std::exchange(deferred_, {})) {
    on_message(std::move(envelope));
  }
}

void Program::on_message(local::Envelope envelope) {
  const local::RequestId id = envelope.id;
  if (!envelope.message) {
    // Even with no id to answer to, the sender should learn why nothing happens.
    socket_->send(id, programs_.refuse(envelope.message.error()));
    return;
  }
  if (programs_.awaiting_returns() && !joined_ && !is_returning(envelope)) {
    if (deferred_.size() < kMostDeferred) {
      deferred_.push_back(std::move(envelope));
    } else {
      reply(id, fail(Errc::no_node_manager, "the node manager has just restarted; try again"));
    }
    return;
  }
  std::visit(
      [&](const auto& request) {
        if constexpr (requires { this->serve(request); }) {
          reply(id, as_message(serve(request)));
        } else if constexpr (requires { this->start(id, request); }) {
          if (const Result<> started = start(id, request); !started) {
            reply(id, Failure(started.error()));
          }
        } else {
          reply(id, malformed("that is a reply"));
        }
      },
      *envelope.message);
}

void Program::reply(local::RequestId id, Result<local::Message> outcome) {
  local::Message message = outcome ? std::move(*outcome) : programs_.refuse(outcome.error());
  if (id != local::RequestId{}) {
    socket_->send(id, std::move(message));
  }
}

std::function<void(Result<local::Message>)> Program::reply_later(local::RequestId id) {
  return [weak = weak_from_this(), id](Result<local::Message> outcome) {
    if (const auto self = weak.lock()) {
      self->reply(id, std::move(outcome));
    }
  };
}

Result<local::Welcome> Program::serve(const local::Hello& /*request*/) {
  if (std::exchange(joined_, true)) {
    return malformed("a second hello");
  }
  local::Welcome welcome{.node = node_.settings.node, .nodes = node_.settings.nodes};
  for (const auto& adapter : node_.adapters) {
    welcome.adapters.push_back(adapter->describe_to(user_.uid));
  }
  return welcome;
}

Result<local::Registered> Program::serve(const local::Register& request) {
  if (request.kind == local::Kind::group || request.kind > local::Kind::channel_end ||
      (request.shared && request.kind != local::Kind::segment) || keys_.contains(request.handle)) {
    return malformed("a bad kind or handle");
  }
  if (request.kind == local::Kind::port &&
      request.id.value_or(0) - local::kFirstReservedPort < local::kReservedPorts &&
      !require_admin()) {
    return fail(Errc::permission_denied, "port {} is reserved for Porpoise; choose one below {}",
                request.id.value_or(0), local::kFirstReservedPort);
  }
  TRY(adopt(request.contents));
  if (request.shared && request.id && TRY(rejoin(request))) {
    return local::Registered{*request.id};
  }
  const local::Key key = TRY(node_.directory.add(this, user_, request));
  keys_[request.handle] = key;
  return local::Registered{key.id};
}

Result<local::Allocated> Program::serve(const local::Allocate& request) const {
  TRY(node_.accounts.charge_object(user_.uid));  // The reply may have to wait here.
  return local::Allocated{TRY(node_.pool.allocate(user_.uid, request.size))};
}

Result<local::Done> Program::serve(const local::Update& request) {
  Entry& entry = *TRY(entry_to_change(request.handle));
  if (request.contents.memory) {
    if (entry.shared) {
      return malformed("a shared segment keeps its memory");
    }
    TRY(adopt(request.contents));
    entry.contents = request.contents;
  }
  entry.exported = request.applied_to(entry.exported);
  entry.tell_holders(request, {this, request.handle});
  return {};
}

Result<local::Done> Program::serve(const local::ReportUse& request) {
  TRY(entry_of(request.handle))->connections = request.connections;
  return {};
}

Result<local::Done> Program::serve(const local::Unregister& request) {
  if (const auto entry = keys_.extract(request.handle); !entry.empty()) {
    node_.directory.release(entry.mapped(), {this, request.handle});
  }
  return {};
}

Result<local::Done> Program::serve(const local::Share& request) {
  Entry& entry = *TRY(entry_of(request.handle));
  if (keys_.at(request.handle).kind != local::Kind::segment || !entry.contents.memory) {
    return malformed("only a segment with memory can be shared");
  }
  entry.shared = true;
  return {};
}

Result<local::Joined> Program::serve(const local::Join& request) {
  if (keys_.contains(request.handle)) {
    return malformed("a bad handle");
  }
  const local::Key key{local::Kind::segment, request.id};
  Entry& entry = *TRY(node_.directory.find_shared(key, user_));
  TRY(join(entry, key, request.handle));
  return local::Joined{entry.permissions, entry.contents};
}

Result<local::Done> Program::serve(const local::KeepEnd& request) {
  Entry& entry = *TRY(entry_to_change(request.handle));
  local::ConnectionEnd end = request.end;
  if (!entry.shared || end.shared_as == 0 || end.ticket.fds.size() != 1 || end.inbox.fd) {
    return malformed("that is no end of a shared segment's connection");
  }
  Accounts::Charge charge = TRY(node_.accounts.charge_object(user_.uid));
  if (const Result<Adapter*> adapter = programs_.switchboard().adapter_for(end.far)) {
    end.inbox = Switchboard::memory_to_serve(entry, **adapter);
  }
  entry.share_end({std::move(end), std::move(charge)}, {this, request.handle});
  return {};
}

Result<local::Done> Program::serve(const local::DropEnd& request) {
  TRY(entry_of(request.handle))->shared_ends.erase(request.shared_as);
  return {};
}

Result<local::Done> Program::serve(const local::Follow& request) {
  TRY(programs_.switchboard().check_member(request.node));
  if (request.node != node_.settings.node && followed_.insert(request.node).second) {
    if (const std::optional<bool> running = node_.peers->follow(request.node)) {
      tell(local::PeerNews{request.node, *running});
    }
  }
  return {};
}

bool Program::ask_for_traffic() {
  if (followed_.empty() || std::exchange(owes_traffic_, true)) {
    return false;
  }
  tell(local::TrafficWanted{});
  return true;
}

Result<local::Done> Program::serve(const local::ReportTraffic& request) {
  for (std::size_t index = 0; index < std::min(request.bytes.size(), node_.adapters.size());
       ++index) {
    node_.adapters[index]->count_bytes(request.bytes[index]);
  }
  if (request.was_asked && std::exchange(owes_traffic_, false)) {
    programs_.on_traffic_reported();
  }
  return {};
}

Result<local::Status> Program::serve(const local::GetStatus& /*request*/) const {
  local::Status status = programs_.status();
  status.nodes = node_.settings.nodes;
  for (const auto& [node, address] : node_.settings.network.peers) {
    status.elsewhere.push_back(node);
  }
  return status;
}

Result<local::HostPage> Program::serve(const local::ListHosts& request) const {
  constexpr std::size_t kHostsPerPage = 128;
  const auto& peers = node_.settings.network.peers;
  local::HostPage page;
  for (auto next = peers.upper_bound(request.after);
       next != peers.end() && page.hosts.size() < kHostsPerPage; ++next) {
    page.hosts.push_back({next->first, next->second});
  }
  return page;
}

Result<local::EntryPage> Program::serve(const local::ListEntries& request) const {
  return node_.directory.page_after(request.after);
}

Result<local::Done> Program::serve(const local::SetLink& request) {
  TRY(require_admin());
  TRY(programs_.set_link(request.adapter, request.up));
  return {};
}

Result<local::Done> Program::serve(const local::Stop& /*request*/) const {
  TRY(require_admin());
  node_.loop.stop();
  return {};
}

Result<local::SocketSummary> Program::serve(const local::GetSockets& /*request*/) const {
  return programs_.broker().summary();
}

Result<local::SocketPage> Program::serve(const local::ListSockets& request) const {
  return programs_.broker().page(request,
                                 require_admin() ? std::nullopt : std::optional(user_.uid));
}

Result<local::Done> Program::serve(const local::SetSockets& request) const {
  TRY(require_admin());
  TRY(programs_.broker().configure(request));
  return {};
}

Result<local::IpSettings> Program::serve(const local::ReportInterface& request) {
  TRY(require_admin());
  keeps_interface_ = true;
  programs_.note_interface(*this, request.status);
  return node_.settings.ip;
}

Result<local::InterfaceState> Program::serve(const local::GetInterface& /*request*/) const {
  return programs_.interface();
}

Result<local::PoolPlan> Program::serve(const local::GetPool& /*request*/) {
  programs_.pool().watch(*this);
  return node_.settings.pool;
}

Result<local::Done> Program::serve(const local::ReportPool& request) {
  TRY(require_admin());
  programs_.pool().note(*this, request.status);
  return {};
}

Result<> Program::start(local::RequestId id, const local::FetchPackage& request) {
  TRY(require_admin());
  if (!programs_.pool().fetch) {
    return fail(Errc::not_supported, "a node with no network manager has no packages");
  }
  return programs_.pool().fetch(request,
                                [reply = reply_later(id)](Result<local::PackagePiece> piece) {
                                  reply(as_message(std::move(piece)));
                                });
}

Result<> Program::start(local::RequestId id, const local::Connect& request) {
  return programs_.switchboard().connect(
      user_, request, [reply = reply_later(id)](Result<local::ConnectionEnd> end) {
        reply(as_message(std::move(end)));
      });
}

Result<> Program::start(local::RequestId id, const local::Probe& request) {
  return programs_.switchboard().probe(
      user_, request.far, [reply = reply_later(id)](const Result<>& probed) {
        reply(probed ? Result<local::Message>(local::Done{}) : Failure(probed.error()));
      });
}

Result<> Program::adopt(const local::Contents& contents) const {
  if (contents.lead != 0 && contents.lead >= std::min(contents.memory.size, os::page_size())) {
    return malformed("a segment must start in the first page of its memory");
  }
  return contents.memory ? node_.pool.adopt(user_.uid, contents.memory) : Result<>();
}

Result<bool> Program::rejoin(const local::Register& request) {
  const local::Key key{request.kind, request.id.value_or(0)};
  const auto entry = node_.directory.find_shared(key, user_);
  if (!entry || !node_.pool.is_same((*entry)->contents.memory, request.contents.memory)) {
    return false;
  }
  TRY(join(**entry, key, request.handle));
  return true;
}

Result<> Program::join(Entry& entry, local::Key key, local::EntryHandle handle) {
  TRY(node_.directory.join(entry, {this, handle}, user_));
  keys_[handle] = key;
  return {};
}

Result<Entry*> Program::entry_of(local::EntryHandle handle) {
  const auto key = keys_.find(handle);
  if (Entry* entry =
          key != keys_.end() ? node_.directory.find(key->second, {this, handle}) : nullptr) {
    return entry;
  }
  return fail(Errc::not_found,
              "node {} does not hold that entry, whose id may have been taken during a restart; "
              "create it again",
              number(node_.settings.node));
}

Result<Entry*> Program::entry_to_change(local::EntryHandle handle) {
  Entry* const entry = TRY(entry_of(handle));
  TRY(node_.directory.check_backlog(keys_.at(handle), *entry, kBacklogLimitForNews));
  return entry;
}

Result<> Program::require_admin() const {
  if (!os::is_admin(user_.uid)) {
    return fail(Errc::permission_denied,
                "user {} has no permission to manage node {}; do this as user {} or as root",
                user_.uid, number(node_.settings.node), ::geteuid());
  }
  return {};
}

}  // namespace porpoise::nodemgr
