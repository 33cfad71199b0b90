#include "nodemgr/programs.hpp"

#include "control/log.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::nodemgr {
namespace {

// A status must fit one packet.
constexpr std::size_t kMostUsersShown = 1024;
constexpr std::chrono::milliseconds kCountPatience{40};

}  // namespace

Result<> Programs::listen(os::Fd listener, bool restarted) {
  if (restarted) {
    node_.groups.await_returning_members(true);
    grace_ = node_.loop.after(local::kRestartGrace, [this] { end_grace(); });
  }
  acceptor_ = TRY(Acceptor::create(node_.loop, std::move(listener), [this](os::Fd socket) {
    if (const Result<> admitted = admit(socket); !admitted && socket) {
      os::send_packet(socket.get(), local::encode({}, refuse(admitted.error())));
    }
  }));
  return {};
}

Result<> Programs::admit(os::Fd& socket) {
  os::Credentials user = TRY(os::peer_credentials(socket.get()));
  // The admin must get in to see and to stop a node whose quota is spent.
  const bool is_admin = os::is_admin(user.uid);
  auto charge = node_.accounts.charge_object(user.uid);
  if (!charge && !is_admin) {
    return Failure(charge.error());
  }
  auto program = std::make_shared<Program>(*this, node_, std::move(user),
                                           charge ? std::move(*charge) : Accounts::Charge());
  TRY(program->attach(std::move(socket), [this, key = program.get()] {
    note_interface(*key, std::nullopt);
    pool_.forget(*key);
    programs_.erase(key);
  }));
  programs_[program.get()] = program;
  return {};
}

void Programs::end_grace() {
  grace_.reset();
  node_.groups.await_returning_members(false);
  for (const auto& [key, program] : programs_) {
    program->serve_deferred();
  }
}

void Programs::pass_on(local::PeerNews news) {
  for (const auto& [key, program] : programs_) {
    if (program->follows(news.node)) {
      program->tell(news);
    }
  }
}

bool Programs::any_follows(NodeId node) const {
  return std::any_of(programs_.begin(), programs_.end(),
                     [node](const auto& each) { return each.second->follows(node); });
}

local::Status Programs::status() const {
  node_.pool.collect();
  local::Status status{.node = node_.settings.node,
                       .release = this_release(),
                       .segments = node_.directory.count(local::Kind::segment),
                       .memory = node_.accounts.memory(),
                       .memory_limit = node_.settings.limits.node_memory,
                       .user_quota = node_.settings.limits.user_memory,
                       .users = node_.accounts.users(),
                       .management = management_};
  status.users.resize(std::min(status.users.size(), kMostUsersShown));
  for (const auto& adapter : node_.adapters) {
    status.adapters.push_back(adapter->status());
  }
  for (const auto& [key, program] : programs_) {
    status.programs += program->has_joined() ? 1U : 0U;
  }
  for (const auto& [code, count] : refusals_) {
    status.refusals.push_back({code, count});
  }
  return status;
}

Result<> Programs::set_link(AdapterNo adapter, bool up) {
  TRY(local::check_adapter(node_.settings.node, adapter, node_.adapters.size()));
  TRY(node_.adapters[static_cast<std::size_t>(adapter)]->set_link(up));
  log_info(fmt::format("adapter {}: link {}", number(adapter), up ? "enabled" : "disabled"));
  node_.peers->announce_link_change();
  announce_link_change();
  return {};
}

void Programs::announce_link_change() {
  broker_.on_links_changed();
  tell_joined(local::LinksChanged{});
  wake_interface_keepers();
  if (on_link_change_) {
    on_link_change_();
  }
}

void Programs::announce_members() { tell_joined(local::Members{node_.settings.nodes}); }

void Programs::wake_interface_keepers() {
  for (const auto& [key, program] : programs_) {
    if (program->keeps_interface() && program->backlog() == 0) {
      program->tell(local::LinksChanged{});
    }
  }
}

void Programs::note_interface(const Program& keeper, std::optional<local::InterfaceStatus> status) {
  if (status || interface_keeper_ == &keeper) {
    interface_keeper_ = status ? &keeper : nullptr;
    interface_ = std::move(status);
    broker_.note_interface(interface_ ? interface_->addresses : std::vector<std::string>());
  }
}

void Programs::tell_joined(const local::Message& news) {
  for (const auto& [key, program] : programs_) {
    if (program->has_joined()) {
      program->tell(news);
    }
  }
}

void Programs::count_traffic(std::function<void()> on_counted) {
  on_counted_.push_back(std::move(on_counted));
  if (on_counted_.size() > 1) {
    return;
  }
  for (const auto& [key, program] : programs_) {
    counts_awaited_ += program->ask_for_traffic() ? 1U : 0U;
  }
  count_deadline_ = node_.loop.after(kCountPatience, [this] { end_count(); });
  if (counts_awaited_ == 0) {
    end_count();
  }
}

void Programs::on_traffic_reported() {
  if (counts_awaited_ != 0 && --counts_awaited_ == 0) {
    end_count();
  }
}

void Programs::end_count() {
  counts_awaited_ = 0;
  count_deadline_.reset();
  for (const auto& on_counted : std::exchange(on_counted_, {})) {
    on_counted();
  }
}

local::Refusal Programs::refuse(const Error& error) {
  ++refusals_[error.code()];
  return {error.code(), error.message()};
}

}  // namespace porpoise::nodemgr
