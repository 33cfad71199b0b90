// The multicast groups whose home is this node.
#pragma once

#include <list>

#include "nodemgr/base/adapter.hpp"
#include "nodemgr/base/call.hpp"
#include "nodemgr/base/memory_pool.hpp"
#include "nodemgr/directory.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::nodemgr {

/// A group is one block of memory that lasts as long as it has members.
class Groups {
 public:
  Groups(os::EventLoop& loop, Accounts& accounts, Directory& directory, MemoryPool& pool)
      : loop_(loop), accounts_(accounts), directory_(directory), pool_(pool) {}

  /// Makes the caller a member, and returns its adapter's reply.
  Result<std::string> join(const Call& call, Adapter& adapter, os::Packet ticket);

  /// Until this is cleared, no group is made afresh: its members may be about to return.
  void await_returning_members(bool await) { awaiting_members_ = await; }

 private:
  struct Member {
    os::Packet ticket;
    Accounts::Charge charge;
    os::EventLoop::Watch watch;
  };
  using Members = std::list<Member>;

  Result<std::string> admit(const Call& call, Adapter& adapter, os::Packet ticket);
  Result<Grant> grant_for_newcomer(const Call& call);
  Result<> take_back(const Call& call, const os::Memory& memory);
  Result<> found(const Call& call, os::Memory memory);

  /// Drops the members that have left, and with the last the group.
  void review(local::Key key);

  os::EventLoop& loop_;
  Accounts& accounts_;
  Directory& directory_;
  MemoryPool& pool_;
  std::map<local::Key, Members> groups_;
  bool awaiting_members_ = false;
};

}  // namespace porpoise::nodemgr
