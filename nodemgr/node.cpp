#include "nodemgr/node.hpp"

#include "control/log.hpp"
#include "nodemgr/eth/eth_adapter.hpp"
#include "nodemgr/ntb/devices.hpp"
#include "nodemgr/ntb/ntb_adapter.hpp"
#include "nodemgr/ntb/ntb_pool.hpp"
#include "nodemgr/shm/memfd_pool.hpp"
#include "nodemgr/shm/shm_adapter.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/host_memory.hpp"

namespace porpoise::nodemgr {
namespace {

/// Only what the configuration has changed, so that it undoes no `porpoise sockets off`.
local::SetSockets changes_between(const local::SetSockets& before, const local::SetSockets& after,
                                  const local::SetSockets& usual) {
  const auto change = [&](auto field) {
    const auto& wanted = after.*field ? after.*field : usual.*field;
    return before.*field != after.*field ? wanted : std::nullopt;
  };
  return {change(&local::SetSockets::on), change(&local::SetSockets::budget),
          change(&local::SetSockets::spin_microseconds), change(&local::SetSockets::rules)};
}

}  // namespace

Result<std::unique_ptr<Node>> Node::start(os::EventLoop& loop, Settings settings,
                                          std::function<void()> on_link_news) {
  TRY(local::claim_runtime_dir(settings.runtime_dir));
  os::Fd claim = TRY(local::claim_node(settings.runtime_dir, settings.node));
  std::unique_ptr<ntb::Driver> driver;
  if (settings.fabric == FabricKind::ntb) {
    driver = TRY(ntb::claim_driver(loop, settings.node));
  }
  auto node =
      std::make_unique<Node>(loop, std::move(settings), std::move(claim), std::move(driver));
  TRY(node->open(std::move(on_link_news)));
  return node;
}

Node::Node(os::EventLoop& loop, Settings settings, os::Fd claim,
           std::unique_ptr<ntb::Driver> driver)
    : loop_(loop),
      settings_(std::move(settings)),
      claim_(std::move(claim)),
      driver_(std::move(driver)),
      accounts_(settings_.node, settings_.limits),
      directory_(settings_.node, accounts_) {}

// First, since its thread runs handlers that use the rest.
Node::~Node() { peers_.reset(); }

void Node::wind_down() {
  const auto stop = [this] { loop_.stop(); };
  // After that the programs do it themselves, as they would if we were killed.
  const auto deadline = loop_.after(std::chrono::seconds(1), stop);
  loop_.post([&] { broker_->stop(stop); });
  loop_.run_again();
}

Result<> Node::reconfigure(Settings settings) {
  const Settings before = std::exchange(settings_, std::move(settings));
  TRY(follow_settings());
  if (settings_.nodes != before.nodes) {
    programs_->announce_members();
  }
  if (settings_.pool != before.pool) {
    programs_->pool().announce_change();
  }
  programs_->wake_interface_keepers();
  heart_->follow(settings_);
  TRY(peers_->follow_network(settings_.network));
  return broker_->configure(
      changes_between(before.sockets, settings_.sockets, broker_->usual_settings()));
}

Result<> Node::follow_settings() {
  // The pool is there only for us; the host's memory is not.
  const std::uint64_t memory = driver_ ? TRY(driver_->pool()).size : os::total_memory();
  settings_.limits.node_memory = settings_.memory_limit.value_or(driver_ ? memory : memory / 4 * 3);
  settings_.limits.user_memory = settings_.user_quota.value_or(memory / 2);
  accounts_.set_limits(settings_.limits);
  for (std::size_t index = 0; index < std::min(adapters_.size(), settings_.cabling.size());
       ++index) {
    adapters_[index]->set_cabling(settings_.cabling[index]);
  }
  for (const auto& adapter : adapters_) {
    adapter->follow(settings_);
  }
  return {};
}

Result<> Node::open(std::function<void()> on_link_news) {
  const auto lock = loop_.lock();
  const std::filesystem::path peers_dir = TRY(local::claim_peers_dir(settings_.runtime_dir));
  TRY(driver_ ? open_ntb() : open_shm(peers_dir));
  TRY(open_ethernets(peers_dir));
  TRY(follow_settings());
  if (on_link_news) {
    heart_ = TRY(Heart::start(loop_, adapters_, settings_, on_link_news));
  }
  groups_ = std::make_unique<Groups>(loop_, accounts_, directory_, *pool_);
  const NodeParts parts{
      {settings_, loop_, accounts_, *pool_, adapters_, peers_}, directory_, *groups_};
  switchboard_ = std::make_unique<Switchboard>(parts);
  broker_ = TRY(sockets::Broker::open(parts));
  programs_ = std::make_unique<Programs>(parts, *switchboard_, *broker_, std::move(on_link_news));
  if (driver_) {
    // The driver tells only one holder of a shared segment.
    driver_->on_links_changed([this] { programs_->announce_link_change(); });
  }
  peers_ = TRY(Peers::open(loop_, peers_dir, settings_.node, settings_.network, peer_handlers()));
  if (heart_ && !settings_.network.listen.empty()) {
    ethernet_check_.emplace(loop_, settings_, *peers_);
  }
  TRY(broker_->listen());

  // The socket is left behind on purpose: it tells programs, and our successor, that we were here.
  const std::string socket = local::node_file(settings_.node, "sock");
  std::error_code ignored;
  const bool restarted = std::filesystem::exists(settings_.runtime_dir / socket, ignored);
  const auto directory = TRY(os::SocketDirectory::open(settings_.runtime_dir));
  return programs_->listen(TRY(directory.listen(socket, 0666)), restarted);
}

Result<> Node::open_shm(const std::filesystem::path& peers_dir) {
  pool_ = TRY(open_memfd_pool(loop_, accounts_));
  const unsigned count = settings_.fabric == FabricKind::shm ? std::max(settings_.fabrics, 1U) : 0;
  for (unsigned index = 0; index < count; ++index) {
    adapters_.push_back(
        TRY(open_shm_adapter(loop_, peers_dir, settings_.node, static_cast<AdapterNo>(index))));
  }
  return {};
}

Result<> Node::open_ntb() {
  pool_ = TRY(ntb::open_pool(*driver_, accounts_, settings_.node));
  for (const ntb::Slots& cards :
       TRY(ntb::choose_devices(*driver_, settings_.devices, settings_.fabrics))) {
    const local::Far self{settings_.node, static_cast<AdapterNo>(adapters_.size())};
    adapters_.push_back(ntb::open_adapter(*driver_, cards, self));
  }
  return {};
}

Result<> Node::open_ethernets(const std::filesystem::path& peers_dir) {
  if (!settings_.ethernets.empty() && adapters_.size() < settings_.fabrics) {
    return fail(Errc::no_such_adapter,
                "this host has cards for {} of its {} ntb fabrics, so its eth adapters would get "
                "the wrong numbers; see `porpoise adapters`",
                adapters_.size(), settings_.fabrics);
  }
  if (adapters_.size() + settings_.ethernets.size() > local::kMaxAdapters ||
      settings_.ethernets.size() > kMostEthernets) {
    return fail(Errc::limit_reached, "a node has at most {} fabrics, and {} of them on eth",
                local::kMaxAdapters, kMostEthernets);
  }
  if (settings_.interfaces.size() > settings_.ethernets.size()) {
    return fail(Errc::invalid_argument, "--interfaces names {}, but the node has {} eth fabrics",
                settings_.interfaces.size(), settings_.ethernets.size());
  }
  for (std::size_t index = 0; Ethernet ethernet : settings_.ethernets) {
    if (index < settings_.interfaces.size()) {
      ethernet.interface = settings_.interfaces[index];
    }
    const bool is_last = ++index == settings_.ethernets.size();
    adapters_.push_back(TRY(eth::open_adapter(
        {loop_, settings_, peers_dir, static_cast<AdapterNo>(adapters_.size()), is_last,
         std::move(ethernet), [this] { programs_->announce_link_change(); }})));
  }
  return {};
}

Peers::Handlers Node::peer_handlers() {
  return {.on_call = [this](const Call& call) { return switchboard_->answer(call); },
          .on_probe = [this](local::Far from) -> Result<> {
            TRY(switchboard_->route_to(from));
            return {};
          },
          .on_broker_question = [this](NodeId from,
                                       const std::string& question) -> Result<std::string> {
            TRY(switchboard_->check_member(from));
            return broker_->answer(from, question);
          },
          .on_news =
              [this](NodeId node, bool running) {
                if (!running) {
                  log_warning(fmt::format("the manager of node {} is gone", number(node)));
                }
                programs_->pass_on({node, running});
              },
          .is_followed = [this](NodeId node) { return programs_->any_follows(node); }};
}

}  // namespace porpoise::nodemgr
