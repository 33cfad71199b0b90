// What this node has on offer, and to whom.
#pragma once

#include <map>

#include "nodemgr/base/accounts.hpp"

namespace porpoise::nodemgr {

/// A program that is further behind gets no more answers or connections.
constexpr std::size_t kBacklogLimit = 256;

/// The program behind an entry.
class Holder {
 public:
  Holder() = default;
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  virtual ~Holder() = default;

  /// True as soon as it has died, even if its entries have not been cleared yet.
  [[nodiscard]] virtual bool is_dead() const = 0;
  /// The messages that it has left unread, beyond what its socket holds.
  [[nodiscard]] virtual std::size_t backlog() const = 0;
  virtual void tell(local::Message news) = 0;
};

/// A program's hold on an entry. That of a group is empty.
struct Hold {
  Holder* holder = nullptr;
  local::EntryHandle handle{};

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 in the generated comparison.
  friend auto operator<=>(const Hold&, const Hold&) = default;
};

/// What costs its user one of the manager's descriptors, or as good as.
template <class T>
struct Charged {
  T what;
  Accounts::Charge charge;
};

struct Entry {
  std::map<Hold, Accounts::Charge> holds{};  ///< One, unless it is shared.
  uid_t owner = 0;
  Permissions permissions{};  ///< With its group_id set.
  local::AdapterMask exported = 0;
  local::Contents contents{};
  std::uint32_t connections = 0;
  bool shared = false;
  std::map<std::uint64_t, Charged<local::ConnectionEnd>> shared_ends{};  ///< For later holders.

  [[nodiscard]] Access access_for(const os::Credentials& user) const;
  [[nodiscard]] bool is_abandoned() const;

  /// Tells every holder but `except`. `news` gets each one's handle.
  template <class News>
  void tell_holders(News news, Hold except = {}) const {
    for (const auto& [hold, charge] : holds) {
      if (hold != except) {
        news.handle = hold.handle;
        hold.holder->tell(news);
      }
    }
  }

  /// Gives `end` to every holder but `except`, and to those that join later.
  void share_end(Charged<local::ConnectionEnd> end, Hold except = {});
};

class Directory {
 public:
  Directory(NodeId node, Accounts& accounts);

  /// Enters `request` for `user`, under its id or a free one.
  Result<local::Key> add(Holder* holder, const os::Credentials& user,
                         const local::Register& request);

  /// The entry, if `hold` is on it. Another program may have the key, after that one died.
  Entry* find(local::Key key, Hold hold);
  /// The entry goes with its last hold.
  void release(local::Key key, Hold hold);

  /// The shared segment, if `user` may hold it.
  Result<Entry*> find_shared(local::Key key, const os::Credentials& user);
  /// Adds a holder, and tells it the state and the connections of the segment.
  Result<> join(Entry& entry, Hold hold, const os::Credentials& user);

  /// The entry that a connection through `adapter` reaches, if `user` has `needed` access.
  Result<Entry*> look_up(local::Key key, AdapterNo adapter, const os::Credentials& user,
                         Access needed);

  /// Fails if a holder is more than `limit` messages behind.
  [[nodiscard]] Result<> check_backlog(local::Key key, const Entry& entry, std::size_t limit) const;

  /// Leaves out channel ends, whose ids are secret.
  [[nodiscard]] local::EntryPage page_after(std::optional<local::Key> after) const;
  [[nodiscard]] std::size_t count(local::Kind kind) const;

 private:
  local::Key free_key(local::Kind kind);
  Result<Entry*> find_alive(local::Key key);

  NodeId node_;
  Accounts& accounts_;
  std::map<local::Key, Entry> entries_;
  std::uint32_t next_id_;
};

}  // namespace porpoise::nodemgr
