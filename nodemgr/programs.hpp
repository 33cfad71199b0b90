// The node's socket, and all the programs that are connected to it.
#pragma once

#include "nodemgr/base/acceptor.hpp"
#include "nodemgr/broker/broker.hpp"
#include "nodemgr/pool_counter.hpp"
#include "nodemgr/program.hpp"

namespace porpoise::nodemgr {

class Programs {
 public:
  Programs(const NodeParts& node, Switchboard& switchboard, sockets::Broker& broker,
           std::function<void()> on_link_change)
      : node_(node),
        switchboard_(switchboard),
        broker_(broker),
        on_link_change_(std::move(on_link_change)) {}

  /// After a restart, only returning programs are served at first.
  Result<> listen(os::Fd listener, bool restarted);

  void pass_on(local::PeerNews news);
  void announce_link_change();
  void announce_members();
  void wake_interface_keepers();
  [[nodiscard]] local::InterfaceState interface() const { return {node_.settings.ip, interface_}; }
  [[nodiscard]] PoolCounter& pool() { return pool_; }
  [[nodiscard]] bool any_follows(NodeId node) const;

  void show(local::Management management) { management_ = std::move(management); }

  /// Has the programs add to the adapters' counts, and then, or soon anyway, calls `on_counted`.
  void count_traffic(std::function<void()> on_counted);

  // ---- For Program.

  [[nodiscard]] Switchboard& switchboard() const { return switchboard_; }
  [[nodiscard]] sockets::Broker& broker() const { return broker_; }
  [[nodiscard]] bool awaiting_returns() const { return static_cast<bool>(grace_); }
  /// Without the lists of nodes, so that it costs the same in a cluster of any size.
  [[nodiscard]] local::Status status() const;
  Result<> set_link(AdapterNo adapter, bool up);
  void on_traffic_reported();
  void note_interface(const Program& keeper, std::optional<local::InterfaceStatus> status);

  /// Counts `error`, and words it for the wire.
  local::Refusal refuse(const Error& error);

 private:
  Result<> admit(os::Fd& socket);
  void end_grace();
  void tell_joined(const local::Message& news);
  void end_count();

  NodeParts node_;
  Switchboard& switchboard_;
  sockets::Broker& broker_;
  std::function<void()> on_link_change_;
  std::optional<local::Management> management_;
  std::optional<local::InterfaceStatus> interface_;
  const Program* interface_keeper_ = nullptr;
  PoolCounter pool_;
  std::vector<std::function<void()>> on_counted_;
  std::size_t counts_awaited_ = 0;
  os::EventLoop::Watch count_deadline_;
  std::map<const Program*, std::shared_ptr<Program>> programs_;
  std::map<Errc, std::uint64_t> refusals_;
  os::EventLoop::Watch grace_;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace porpoise::nodemgr
