// The node's socket, and all the programs that are connected to it.
#pragma once

#include "nodemgr/acceptor.hpp"
#include "nodemgr/program.hpp"
#include "supersockets/broker/broker.hpp"

namespace porpoise::nodemgr {

class Programs {
 public:
  Programs(const NodeParts& node, Switchboard& switchboard, sockets::Broker& broker)
      : node_(node), switchboard_(switchboard), broker_(broker) {}

  /// After a restart, only returning programs are served at first.
  Result<> listen(os::Fd listener, bool restarted);

  void pass_on(local::PeerNews news);
  void announce_link_change();
  [[nodiscard]] bool any_follows(NodeId node) const;

  // ---- For Program.

  [[nodiscard]] Switchboard& switchboard() const { return switchboard_; }
  [[nodiscard]] sockets::Broker& broker() const { return broker_; }
  [[nodiscard]] bool awaiting_returns() const { return static_cast<bool>(grace_); }
  [[nodiscard]] local::Status status() const;
  Result<> set_link(AdapterNo adapter, bool up);

  /// Counts `error`, and words it for the wire.
  local::Refusal refuse(const Error& error);

 private:
  Result<> admit(os::Fd& socket);
  void end_grace();

  NodeParts node_;
  Switchboard& switchboard_;
  sockets::Broker& broker_;
  std::map<const Program*, std::shared_ptr<Program>> programs_;
  std::map<Errc, std::uint64_t> refusals_;
  os::EventLoop::Watch grace_;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace porpoise::nodemgr
