#include "netif/keeper.hpp"

#include <poll.h>

#include "control/log.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::netif {
namespace {

constexpr int kReportMilliseconds = 1000;
constexpr int kRejoinMilliseconds = 250;

bool lies_with_manager(const Error& error) {
  return error.code() == Errc::no_node_manager || error.code() == Errc::timed_out;
}

}  // namespace

Result<> Keeper::join() {
  const std::filesystem::path dir =
      interface_ ? session_.runtime_dir.c_str() : local::find_runtime_dir();
  const NodeId node = TRY(local::choose_node(dir, interface_ ? session_.node : wanted_node_));
  session_ = {.node = node, .runtime_dir = dir};
  manager_.emplace(TRY(local::BlockingClient::connect(dir, node)));
  return {};
}

Result<local::IpSettings> Keeper::report() {
  if (!manager_) {
    TRY(join());
  }
  local::ReportInterface report;
  if (interface_) {
    report.status = interface_->status();
  }
  return manager_->ask(std::move(report));
}

Result<> Keeper::follow(const local::IpSettings& configured) {
  const Addressing wanted =
      TRY(Addressing::of({own_.networks.empty() ? configured.networks : own_.networks,
                          own_.mtu ? own_.mtu : configured.mtu}));
  if (interface_ && interface_->addressing() != wanted) {
    interface_.reset();
  }
  if (wanted.networks.empty()) {
    note("there is no network; add [ip] to cluster.toml, or give --network");
  } else if (!interface_) {
    interface_ = TRY(Interface::start(session_, wanted, on_failure_));
    TRY(interface_->tend());
    std::ignore = report();  // The next turn sees to a failure.
  }
  return {};
}

void Keeper::note(const std::string& state) {
  if (std::exchange(state_, state) != state) {
    log_info(state);
  }
}

Result<> Keeper::run(int signals) {
  for (;;) {
    on_failure_.clear();
    TRY(interface_ ? interface_->tend() : Result<>());
    Result<> followed = report().and_then([&](auto settings) { return follow(settings); });
    if (!followed && !lies_with_manager(followed.error())) {
      return followed;
    }
    if (!followed) {
      manager_.reset();
      note(followed.error().message());
    }
    // A link may have changed while we waited for the reply, which passes over such news.
    TRY(interface_ ? interface_->tend() : Result<>());
    std::array watched{pollfd{signals, POLLIN, 0}, pollfd{on_failure_.descriptor(), POLLIN, 0},
                       pollfd{manager_ ? manager_->descriptor() : -1, POLLIN, 0}};
    ::poll(watched.data(), watched.size(),
           !manager_    ? kRejoinMilliseconds
           : interface_ ? kReportMilliseconds
                        : -1);
    if (watched[0].revents != 0) {
      return {};
    }
  }
}

}  // namespace porpoise::netif
