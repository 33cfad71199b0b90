#include "sisci/session/session_core.hpp"

#include <thread>

#include "sisci/local/blocking_client.hpp"
#include "sisci/os/barrier.hpp"
#include "sisci/session/entry.hpp"
#include "sisci/session/tether.hpp"

namespace porpoise::detail {
namespace {

using namespace std::chrono_literals;

// For what a fabric has yet to send when the program exits.
constexpr auto kExitPatience = 1s;

Result<SessionCore::Settings> resolve(const SessionOptions& options) {
  if (options.max_spin < 0s || options.max_spin > 1h) {
    return fail(Errc::invalid_argument,
                "max_spin must be from zero to an hour; real_time spins without end");
  }
  // Absolute, since the program may change directory before a manager restarts.
  std::error_code ignored;
  const auto dir = std::filesystem::absolute(
      options.runtime_dir.empty() ? local::find_runtime_dir().native() : options.runtime_dir,
      ignored);
  const NodeId node = TRY(local::choose_node(dir, options.node));
  const cpu_set_t cpus = TRY(os::cpu_set_of(options.library_cpus));
  return SessionCore::Settings{
      .runtime_dir = dir,
      .node = node,
      .cpus = cpus,
      .spin = {.max_spin = options.max_spin, .spin_only = options.real_time},
      .residency = options.real_time ? os::Residency::locked : os::Residency::on_demand};
}

bool may_appear_later(const Error& error) {
  return error.code() == Errc::not_found || error.code() == Errc::node_unreachable;
}

}  // namespace

Result<std::shared_ptr<SessionCore>> SessionCore::open(const SessionOptions& options) {
  Settings settings = TRY(resolve(options));
  auto client = TRY(local::BlockingClient::connect(settings.runtime_dir, settings.node));
  const local::Welcome welcome = TRY(client.ask(local::Hello{}));

  // Before our thread starts, while it may still be cheap.
  os::prepare_process_barrier();
  settings.joined_host_barrier = !options.real_time && os::join_host_barrier();

  auto service = TRY(LoopThread::start("porpoise", settings.cpus));
  auto session = std::make_shared<SessionCore>(std::move(settings), std::move(service));
  TRY(session->accept(welcome));
  TRY(session->manager_.adopt(std::move(client).release()));
  return session;
}

SessionCore::SessionCore(Settings settings, std::unique_ptr<LoopThread> service)
    : settings_(std::move(settings)),
      service_(std::move(service)),
      callbacks_(std::make_shared<Callbacks>(settings_.cpus)),
      events_(std::make_shared<EventQueue>(callbacks_)),
      manager_running_{{settings_.node, true}},
      manager_(loop(), settings_.runtime_dir, settings_.node,
               {.on_news = [this](local::Message message) { on_news(std::move(message)); },
                .on_absent =
                    [this] {
                      note_manager(settings_.node, false);
                      check_links();  // Nobody is there to tell us of changes.
                    },
                .on_redialled = [this] { register_again(); }}) {}

SessionCore::~SessionCore() {
  manager_.catch_up();  // Connections that are still on their way get their goodbye.
  manager_.close();
  link_news_watch_.reset();
}

Result<> SessionCore::accept(const local::Welcome& welcome) {
  const fabric::Context context{settings_.node, settings_.residency, settings_.cpus, settings_.spin,
                                [this] { return link_news(); }};
  std::vector<std::shared_ptr<fabric::Fabric>> fabrics;
  for (const local::AdapterDescription& adapter : welcome.adapters) {
    fabrics.push_back(TRY(fabric::open_fabric(adapter, context)));
  }
  const auto guard = lock();
  nodes_ = welcome.nodes;
  fabrics_ = std::move(fabrics);
  return {};
}

Result<os::Doorbell> SessionCore::link_news() {
  const auto guard = lock();
  if (link_news_) {
    return *link_news_;
  }
  const os::Doorbell bell = TRY(os::Doorbell::create());
  link_news_watch_ = TRY(loop().watch(bell.descriptor(), [this, bell] {
    bell.clear();
    check_links();
  }));
  link_news_ = bell;
  return bell;
}

std::vector<NodeId> SessionCore::nodes() const {
  const auto guard = lock();
  return nodes_;
}

std::vector<AdapterInfo> SessionCore::adapters() const {
  const auto guard = lock();
  std::vector<AdapterInfo> adapters;
  adapters.reserve(fabrics_.size());
  for (const auto& each : fabrics_) {
    adapters.push_back({.number = static_cast<AdapterNo>(adapters.size()),
                        .fabric = std::string(each->name()),
                        .link_up = each->link_up(),
                        .can_map = each->traits().can_map,
                        .dma_engine = each->traits().dma_engine});
  }
  return adapters;
}

Result<std::shared_ptr<fabric::Fabric>> SessionCore::fabric(AdapterNo adapter) const {
  const auto guard = lock();
  TRY(local::check_adapter(settings_.node, adapter, fabrics_.size()));
  return fabrics_[static_cast<std::size_t>(adapter)];
}

Result<local::ConnectionEnd> SessionCore::dial(const local::Connect& request,
                                               os::Deadline deadline) {
  for (os::Clock::duration pause = 500us;; pause = std::min<os::Clock::duration>(2 * pause, 50ms)) {
    Result<local::ConnectionEnd> end = manager_.ask(request);
    const os::Deadline now = os::Clock::now();
    if (end || !may_appear_later(end.error()) || now >= deadline) {
      return end;
    }
    std::this_thread::sleep_until(std::min(now + pause, deadline));
  }
}

Result<std::shared_ptr<fabric::Connection>> SessionCore::redeem(
    const local::ConnectionEnd& end) const {
  const auto guard = lock();
  return TRY(fabric(end.far.adapter))->open(end);
}

void SessionCore::await_landings() const {
  std::vector<std::shared_ptr<fabric::Connection>> connections;
  if (const auto guard = lock()) {
    for (const Tether* tether : tethers_) {
      connections.push_back(tether->connection());
    }
  }
  // Halved each time, so that any number of stopped peers cost at most twice that.
  os::Clock::duration patience = kExitPatience;
  for (const auto& connection : connections) {
    patience = connection->await_landing(patience) ? patience : patience / 2;
  }
}

void SessionCore::announce_exit() {
  await_landings();
  const auto guard = lock();
  for (Tether* tether : tethers_) {
    tether->announce_end();
  }
  exit_announced_ = true;
  manager_.catch_up();  // An importer's connect returns before we hear of it.
}

local::EntryHandle SessionCore::enlist(Entry& entry) {
  const local::EntryHandle handle{++last_handle_};
  entries_[handle] = &entry;
  return handle;
}

Entry* SessionCore::find(local::EntryHandle handle) const {
  const auto found = entries_.find(handle);
  return found != entries_.end() ? found->second : nullptr;
}

void SessionCore::enlist(Tether& tether, NodeId peer) {
  tethers_.insert(&tether);
  if (manager_running_.emplace(peer, true).second) {
    manager_.tell(local::Follow{peer});
  }
}

void SessionCore::strike(Tether& tether) {
  tethers_.erase(&tether);
  if (!unreported_traffic_.empty()) {
    report_traffic(false);
  }
}

void SessionCore::add_traffic(local::Far far, std::uint64_t bytes) {
  if (bytes != 0 && far.node != settings_.node) {
    unreported_traffic_.resize(local::kMaxAdapters);
    unreported_traffic_.at(number(far.adapter)) += bytes;
  }
}

void SessionCore::report_traffic(bool was_asked) {
  manager_.tell(local::ReportTraffic{std::exchange(unreported_traffic_, {}), was_asked});
}

void SessionCore::on_news(local::Message message) {
  if (const auto* incoming = std::get_if<local::Incoming>(&message)) {
    if (Entry* entry = find(incoming->handle)) {
      entry->deliver(*incoming);
    } else if (const auto connection = redeem(incoming->end)) {
      // The entry was removed while this was on its way. Other holders may go on with it.
      (*connection)
          ->send({incoming->end.shared_as != 0 ? fabric::Notice::Kind::leaving
                                               : fabric::Notice::Kind::goodbye});
    }
  } else if (const auto* update = std::get_if<local::Update>(&message)) {
    if (Entry* entry = find(update->handle)) {
      entry->follow(*update);
    }
  } else if (const auto* news = std::get_if<local::PeerNews>(&message)) {
    note_manager(news->node, news->manager_running);
    check_links();
  } else if (std::holds_alternative<local::LinksChanged>(message)) {
    check_links();
  } else if (const auto* members = std::get_if<local::Members>(&message)) {
    nodes_ = members->nodes;
  } else if (std::holds_alternative<local::TrafficWanted>(message)) {
    for (Tether* tether : tethers_) {
      tether->count_traffic();
    }
    report_traffic(true);
  }
}

void SessionCore::register_again() {
  manager_.ask(local::Hello{.returning = true}, [this](const Result<local::Welcome>& welcome) {
    if (welcome && accept(*welcome)) {
      check_links();
    }
  });
  for (const auto& [handle, entry] : entries_) {
    entry->restore();
  }
  for (const auto& [node, running] : manager_running_) {
    if (node != settings_.node) {
      manager_.tell(local::Follow{node});
    }
  }
  // Replies come in order, so this one says that all of the above has been done.
  manager_.ask(local::Follow{settings_.node}, [this](const Result<local::Done>& done) {
    note_manager(settings_.node, done.has_value());
  });
}

void SessionCore::note_manager(NodeId node, bool running) {
  if (std::exchange(manager_running_[node], running) != running) {
    events_->put(
        {.kind = running ? EventKind::manager_back : EventKind::manager_lost, .node = node});
  }
}

void SessionCore::check_links() {
  // Events are found first and raised last. So a program that has heard of a change finds that its
  // channels and interrupts know of it too.
  for (Tether* tether : tethers_) {
    tether->reconsider_link();
    tether->look_at_link();
  }
  for (Tether* tether : tethers_) {
    if (!tether->raises_events()) {
      tether->look_at_link();
      tether->report_link();
    }
  }
  for (Tether* tether : tethers_) {
    if (tether->raises_events()) {
      tether->report_link();
    }
  }
}

}  // namespace porpoise::detail
