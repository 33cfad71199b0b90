// Makes connections. Once one is handed over, the node managers have no part in it.
#pragma once

#include "nodemgr/base/resources.hpp"
#include "nodemgr/call_queue.hpp"
#include "nodemgr/groups.hpp"

namespace porpoise::nodemgr {

struct NodeParts : Resources {
  Directory& directory;
  Groups& groups;
};

class Switchboard {
 public:
  using OnConnected = std::function<void(Result<local::ConnectionEnd>)>;
  using OnProbed = std::function<void(Result<>)>;

  explicit Switchboard(const NodeParts& node) : node_(node) {}

  // ---- For this node's programs. Unless these fail at once, the handler runs once, maybe at once.

  Result<> connect(const os::Credentials& user, const local::Connect& request,
                   const OnConnected& on_connected);
  Result<> probe(const os::Credentials& user, local::Far far, const OnProbed& on_probed);

  // ---- For the callers' managers.

  /// Returns the reply for the caller's switchboard.
  Result<std::string> answer(const Call& call);

  /// The adapter that reaches `far`, or what is in the way.
  [[nodiscard]] Result<Adapter*> route_to(local::Far far) const;
  [[nodiscard]] Result<> check_member(NodeId node) const;
  [[nodiscard]] Result<Adapter*> adapter_for(local::Far far) const;

  /// The `inbox` of a segment's end of a connection.
  static os::Memory memory_to_serve(const Entry& segment, const Adapter& adapter);

 private:
  Result<Grant> callers_grant(const os::Credentials& user, const local::Connect& request) const;
  Result<> dial(const os::Credentials& user, const local::Connect& request,
                const OnConnected& on_connected);
  void place_call(Call call, local::ConnectionEnd end, Adapter& adapter, Adapter::Dialled dialled,
                  const OnConnected& on_connected);

  Result<std::string> put_through(const Call& call, Entry& entry, Adapter& adapter,
                                  os::Packet ticket);
  Result<std::string> put_through_to_all(const Call& call, Entry& entry, Adapter& adapter,
                                         os::Packet ticket);

  NodeParts node_;
  CallQueue queue_;
};

}  // namespace porpoise::nodemgr
