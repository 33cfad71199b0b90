#include "nodemgr/directory.hpp"

#include <algorithm>

#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::nodemgr {
namespace {

constexpr std::uint32_t kAutomaticIdBit = 1U << 31;
constexpr std::size_t kPageEntries = 1024;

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
    if (taken->second.holder == nullptr || !taken->second.holder->is_dead()) {
      return fail(Errc::id_in_use,
                  "{} is in use on node {}, by user {}; choose another id, or kAnyId",
                  describe(key), number(node_), taken->second.owner);
    }
    entries_.erase(taken);
  }
  Permissions permissions = request.permissions;
  permissions.group_id = permissions.group_id.value_or(user.gid);
  Accounts::Charge charge = TRY(accounts_.charge_object(user.uid));
  entries_.emplace(key, Entry{.holder = holder,
                              .handle = request.handle,
                              .owner = user.uid,
                              .permissions = permissions,
                              .exported = request.exported,
                              .memory = request.memory,
                              .charge = std::move(charge)});
  return key;
}

local::Key Directory::free_key(local::Kind kind) {
  local::Key key{.kind = kind};
  do {
    key.id = next_id_++ | kAutomaticIdBit;
  } while (entries_.contains(key));
  return key;
}

Entry* Directory::find(local::Key key, const Holder* holder) {
  const auto found = entries_.find(key);
  return found != entries_.end() && found->second.holder == holder ? &found->second : nullptr;
}

void Directory::remove(local::Key key, const Holder* holder) {
  if (find(key, holder) != nullptr) {
    entries_.erase(key);
  }
}

Result<Entry*> Directory::look_up(local::Key key, AdapterNo adapter, const os::Credentials& user,
                                  Access needed) {
  const auto found = entries_.find(key);
  if (found == entries_.end() ||
      (found->second.holder != nullptr && found->second.holder->is_dead())) {
    return fail(Errc::not_found,
                "{} does not exist on node {}; check the id with `porpoise segments --all`, or "
                "connect with a wait",
                describe(key), number(node_));
  }
  Entry& entry = found->second;
  if ((entry.exported & local::mask_of(adapter)) == 0 ||
      (key.kind == local::Kind::segment && !entry.memory)) {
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

local::EntryPage Directory::page_after(std::optional<local::Key> after) const {
  local::EntryPage page;
  for (auto next = after ? entries_.upper_bound(*after) : entries_.begin();
       next != entries_.end() && next->first.kind < local::Kind::channel_end &&
       page.entries.size() < kPageEntries;
       ++next) {
    const auto& [key, entry] = *next;
    page.entries.push_back({key, entry.memory.size, entry.owner, entry.permissions, entry.exported,
                            entry.connections});
  }
  return page;
}

std::size_t Directory::count(local::Kind kind) const {
  return static_cast<std::size_t>(
      std::distance(entries_.lower_bound({kind, 0}), entries_.upper_bound({kind, UINT64_MAX})));
}

}  // namespace porpoise::nodemgr
