#include "nodemgr/directory.hpp"

#include <algorithm>

#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::nodemgr {
namespace {

constexpr std::uint32_t kAutomaticIdBit = 1U << 31;
constexpr std::size_t kPageEntries = 1024;
// Each change and connection is told to them all, in one turn of the loop.
constexpr std::size_t kMostHolders = 1024;

}  // namespace

Access Entry::access_for(const os::Credentials& user) const {
  if (user.uid == owner || user.uid == 0) {
    return permissions.owner;
  }
  const bool in_group =
      user.gid == permissions.group_id ||
      std::find(user.groups.begin(), user.groups.end(), permissions.group_id) != user.groups.end();
  return in_group ? permissions.group : permissions.others;
}

bool Entry::is_abandoned() const {
  return std::all_of(holds.begin(), holds.end(), [](const auto& hold) {
    return hold.first.holder != nullptr && hold.first.holder->is_dead();
  });
}

void Entry::share_end(Charged<local::ConnectionEnd> end, Hold except) {
  const std::uint64_t name = end.what.shared_as;
  if (const auto [kept, is_new] = shared_ends.try_emplace(name, std::move(end)); is_new) {
    tell_holders(local::Incoming{.end = kept->second.what}, except);
  }
}

// A random start keeps a restarted manager off the ids that its predecessor gave out.
Directory::Directory(NodeId node, Accounts& accounts)
    : node_(node), accounts_(accounts), next_id_(static_cast<std::uint32_t>(os::random_number())) {}

Result<local::Key> Directory::add(Holder* holder, const os::Credentials& user,
                                  const local::Register& request) {
  if (request.kind != local::Kind::channel_end && request.id > UINT32_MAX) {
    return fail(Errc::invalid_argument, "the id {} is too large; ids have 32 bits", *request.id);
  }
  const local::Key key =
      request.id ? local::Key{request.kind, *request.id} : free_key(request.kind);
  if (const auto taken = entries_.find(key); taken != entries_.end()) {
    if (!taken->second.is_abandoned()) {
      return fail(Errc::id_in_use,
                  "{} is in use on node {}, by user {}; choose another id, or kAnyId",
                  describe(key), number(node_), taken->second.owner);
    }
    entries_.erase(taken);
  }
  Permissions permissions = request.permissions;
  permissions.group_id = permissions.group_id.value_or(user.gid);
  Accounts::Charge charge = TRY(accounts_.charge_object(user.uid));
  Entry entry{.owner = user.uid,
              .permissions = permissions,
              .exported = request.exported,
              .contents = request.contents,
              .shared = request.shared};
  entry.holds.emplace(Hold{holder, request.handle}, std::move(charge));
  entries_.emplace(key, std::move(entry));
  return key;
}

local::Key Directory::free_key(local::Kind kind) {
  local::Key key{.kind = kind};
  do {
    key.id = next_id_++ | kAutomaticIdBit;
  } while (entries_.contains(key));
  return key;
}

Entry* Directory::find(local::Key key, Hold hold) {
  const auto found = entries_.find(key);
  return found != entries_.end() && found->second.holds.contains(hold) ? &found->second : nullptr;
}

void Directory::release(local::Key key, Hold hold) {
  if (Entry* const entry = find(key, hold)) {
    entry->holds.erase(hold);
    if (entry->holds.empty()) {
      entries_.erase(key);
    }
  }
}

Result<Entry*> Directory::find_shared(local::Key key, const os::Credentials& user) {
  Entry* const entry = TRY(find_alive(key));
  if (!entry->shared) {
    return fail(Errc::permission_denied, "{} on node {} is not shared; its owner must call share()",
                describe(key), number(node_));
  }
  if (entry->access_for(user) < Access::read_write) {
    return fail(Errc::permission_denied,
                "user {} has no permission to hold {} on node {}; its owner, user {}, can grant "
                "read_write in its Permissions",
                user.uid, describe(key), number(node_), entry->owner);
  }
  return entry;
}

Result<> Directory::join(Entry& entry, Hold hold, const os::Credentials& user) {
  if (entry.holds.size() >= kMostHolders) {
    return fail(Errc::limit_reached, "a shared segment may have at most {} holders", kMostHolders);
  }
  entry.holds.emplace(hold, TRY(accounts_.charge_object(user.uid)));
  hold.holder->tell(local::Update{hold.handle, entry.exported, ~entry.exported});
  for (const auto& [name, end] : entry.shared_ends) {
    hold.holder->tell(local::Incoming{hold.handle, end.what});
  }
  return {};
}

Result<Entry*> Directory::find_alive(local::Key key) {
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.is_abandoned()) {
    return fail(Errc::not_found,
                "{} does not exist on node {}; check the id with `porpoise segments --all`, or "
                "connect with a wait",
                describe(key), number(node_));
  }
  return &found->second;
}

Result<Entry*> Directory::look_up(local::Key key, AdapterNo adapter, const os::Credentials& user,
                                  Access needed) {
  Entry& entry = *TRY(find_alive(key));
  if ((entry.exported & local::mask_of(adapter)) == 0 ||
      (key.kind == local::Kind::segment && !entry.contents.memory)) {
    return fail(Errc::not_found,
                "{} on node {} is not exported on adapter {}; its owner must call export_on()",
                describe(key), number(node_), number(adapter));
  }
  if (entry.access_for(user) < needed) {
    return fail(Errc::permission_denied,
                "user {} has no permission to connect to {} on node {}; its owner, user {}, can "
                "grant that in its Permissions",
                user.uid, describe(key), number(node_), entry.owner);
  }
  return &entry;
}

Result<> Directory::check_backlog(local::Key key, const Entry& entry, std::size_t limit) const {
  if (std::any_of(entry.holds.begin(), entry.holds.end(),
                  [limit](const auto& hold) { return hold.first.holder->backlog() > limit; })) {
    return fail(Errc::refused, "the owner of {} on node {} is far behind; it may be stopped",
                describe(key), number(node_));
  }
  return {};
}

local::EntryPage Directory::page_after(std::optional<local::Key> after) const {
  local::EntryPage page;
  for (auto next = after ? entries_.upper_bound(*after) : entries_.begin();
       next != entries_.end() && next->first.kind < local::Kind::channel_end &&
       page.entries.size() < kPageEntries;
       ++next) {
    const auto& [key, entry] = *next;
    page.entries.push_back({key, entry.contents.size(), entry.owner, entry.permissions,
                            entry.exported, entry.connections});
  }
  return page;
}

std::size_t Directory::count(local::Kind kind) const {
  return static_cast<std::size_t>(
      std::distance(entries_.lower_bound({kind, 0}), entries_.upper_bound({kind, UINT64_MAX})));
}

}  // namespace porpoise::nodemgr
