// One connection to the node's socket, and the requests that come over it.
#pragma once

#include "nodemgr/switchboard.hpp"
#include "sisci/local/message_socket.hpp"

namespace porpoise::nodemgr {

class Programs;

/// Everything that a program holds ends with its socket.
class Program final : public Holder, public std::enable_shared_from_this<Program> {
 public:
  Program(Programs& programs, const NodeParts& node, os::Credentials user, Accounts::Charge charge)
      : programs_(programs), node_(node), user_(std::move(user)), charge_(std::move(charge)) {}
  ~Program() override;

  Result<> attach(os::Fd socket, std::function<void()> on_closed);

  /// Serves what was held back while the node waited for returning programs.
  void serve_deferred();

  void tell(local::Message news) override { socket_->send({}, std::move(news)); }
  [[nodiscard]] bool has_joined() const { return joined_; }
  [[nodiscard]] bool keeps_interface() const { return keeps_interface_; }
  [[nodiscard]] bool follows(NodeId node) const { return followed_.contains(node); }

  /// False if it is no use asking: it has no connection to another node, or owes an answer.
  bool ask_for_traffic();

  [[nodiscard]] bool is_dead() const override { return socket_->hung_up(); }
  [[nodiscard]] std::size_t backlog() const override { return socket_->backlog(); }

 private:
  void on_message(local::Envelope envelope);
  void reply(local::RequestId id, Result<local::Message> outcome);

  /// For a reply that comes later, when the program may be gone.
  std::function<void(Result<local::Message>)> reply_later(local::RequestId id);

  Result<local::Welcome> serve(const local::Hello& request);
  Result<local::Registered> serve(const local::Register& request);
  Result<local::Allocated> serve(const local::Allocate& request) const;
  Result<local::Done> serve(const local::Update& request);
  Result<local::Done> serve(const local::ReportUse& request);
  Result<local::Done> serve(const local::Unregister& request);
  Result<local::Done> serve(const local::Share& request);
  Result<local::Joined> serve(const local::Join& request);
  Result<local::Done> serve(const local::KeepEnd& request);
  Result<local::Done> serve(const local::DropEnd& request);
  Result<local::Done> serve(const local::Follow& request);
  Result<local::Done> serve(const local::ReportTraffic& request);
  Result<local::Status> serve(const local::GetStatus& request) const;
  Result<local::HostPage> serve(const local::ListHosts& request) const;
  Result<local::EntryPage> serve(const local::ListEntries& request) const;
  Result<local::Done> serve(const local::SetLink& request);
  Result<local::Done> serve(const local::Stop& request) const;
  Result<local::SocketSummary> serve(const local::GetSockets& request) const;
  Result<local::SocketPage> serve(const local::ListSockets& request) const;
  Result<local::Done> serve(const local::SetSockets& request) const;
  Result<local::IpSettings> serve(const local::ReportInterface& request);
  Result<local::InterfaceState> serve(const local::GetInterface& request) const;
  Result<local::PoolPlan> serve(const local::GetPool& request);
  Result<local::Done> serve(const local::ReportPool& request);
  Result<> start(local::RequestId id, const local::FetchPackage& request);
  Result<> start(local::RequestId id, const local::Connect& request);
  Result<> start(local::RequestId id, const local::Probe& request);

  Result<> adopt(const local::Contents& contents) const;
  /// False unless another holder of the shared segment has returned first.
  Result<bool> rejoin(const local::Register& request);
  Result<> join(Entry& entry, local::Key key, local::EntryHandle handle);
  Result<Entry*> entry_of(local::EntryHandle handle);
  /// For a change that its other holders must hear of.
  Result<Entry*> entry_to_change(local::EntryHandle handle);
  [[nodiscard]] Result<> require_admin() const;

  Programs& programs_;
  NodeParts node_;
  os::Credentials user_;
  Accounts::Charge charge_;
  std::optional<Accounts::Charge> unsent_;  // For the descriptors that it has yet to take.
  std::map<local::EntryHandle, local::Key> keys_;
  std::set<NodeId> followed_;
  std::vector<local::Envelope> deferred_;
  bool joined_ = false;
  bool keeps_interface_ = false;
  bool owes_traffic_ = false;
  std::unique_ptr<local::MessageSocket> socket_;
};

}  // namespace porpoise::nodemgr
