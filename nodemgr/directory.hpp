// What this node has on offer, and to whom.
#pragma once

#include <map>

#include "nodemgr/accounts.hpp"

namespace porpoise::nodemgr {

/// The program behind an entry.
class Holder {
 public:
  Holder() = default;
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  virtual ~Holder() = default;

  /// True as soon as it has died, even if its entries have not been cleared yet.
  [[nodiscard]] virtual bool is_dead() const = 0;
  /// Whether it has fallen too far behind to be given another connection.
  [[nodiscard]] virtual bool is_congested() const = 0;
  virtual void deliver(local::Incoming incoming) = 0;
};

struct Entry {
  Holder* holder = nullptr;  ///< Null for a group.
  local::EntryHandle handle{};
  uid_t owner = 0;
  Permissions permissions{};  ///< With its group_id set.
  local::AdapterMask exported = 0;
  os::Memory memory{};
  std::uint32_t connections = 0;
  Accounts::Charge charge{};

  [[nodiscard]] Access access_for(const os::Credentials& user) const;
};

class Directory {
 public:
  Directory(NodeId node, Accounts& accounts);

  /// Enters `request` for `user`, under its id or a free one.
  Result<local::Key> add(Holder* holder, const os::Credentials& user,
                         const local::Register& request);

  /// The entry, if `holder` has it. Another may, after `holder` died.
  Entry* find(local::Key key, const Holder* holder);
  void remove(local::Key key, const Holder* holder);

  /// The entry that a connection through `adapter` reaches, if `user` has `needed` access.
  Result<Entry*> look_up(local::Key key, AdapterNo adapter, const os::Credentials& user,
                         Access needed);

  /// Leaves out channel ends, whose ids are secret.
  [[nodiscard]] local::EntryPage page_after(std::optional<local::Key> after) const;
  [[nodiscard]] std::size_t count(local::Kind kind) const;

 private:
  local::Key free_key(local::Kind kind);

  NodeId node_;
  Accounts& accounts_;
  std::map<local::Key, Entry> entries_;
  std::uint32_t next_id_;
};

}  // namespace porpoise::nodemgr
