#include "nodemgr/groups.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr {

Result<std::string> Groups::join(const Call& call, Adapter& adapter, os::Packet ticket) {
  review(call.key);  // So that whoever comes after the last member finds fresh memory.
  Result<std::string> reply = admit(call, adapter, std::move(ticket));
  review(call.key);
  return reply;
}

Result<std::string> Groups::admit(const Call& call, Adapter& adapter, os::Packet ticket) {
  Accounts::Charge charge = TRY(accounts_.charge_object(call.user.uid));
  const os::Memory shown = TRY(adapter.take_shown_memory(ticket));
  Grant grant;
  if (call.rejoining) {
    TRY(take_back(call, shown));
  } else {
    grant = TRY(grant_for_newcomer(call));
  }
  std::string reply = TRY(adapter.answer(ticket, grant));
  auto watch = TRY(loop_.watch(ticket.fds.front()->get(), [this, key = call.key] { review(key); }));
  groups_[call.key].push_back({std::move(ticket), std::move(charge), std::move(watch)});
  return reply;
}

Result<Grant> Groups::grant_for_newcomer(const Call& call) {
  if (!groups_.contains(call.key) && call.size != 0) {
    if (awaiting_members_) {
      return fail(Errc::node_unreachable, "the home of {} has just restarted; try again",
                  describe(call.key));
    }
    TRY(found(call, TRY(pool_.allocate(call.user.uid, call.size))));
  }
  const Entry& entry =
      *TRY(directory_.look_up(call.key, call.from.adapter, call.user, Access::read));
  if (call.size > entry.contents.memory.size) {
    return fail(Errc::out_of_range, "{} has {} bytes, not {}; join with at most that size",
                describe(call.key), entry.contents.memory.size, call.size);
  }
  return Grant{entry.contents.memory, entry.access_for(call.user)};
}

Result<> Groups::take_back(const Call& call, const os::Memory& memory) {
  const Entry* entry = directory_.find(call.key, {});
  if (entry == nullptr) {
    TRY(pool_.adopt(call.user.uid, memory));
    return found(call, memory);
  }
  // Holding the memory is proof of membership.
  if (!pool_.is_same(entry->contents.memory, memory)) {
    return fail(Errc::id_in_use, "{} was made afresh while this member was away",
                describe(call.key));
  }
  return {};
}

Result<> Groups::found(const Call& call, os::Memory memory) {
  TRY(directory_.add(nullptr, call.user,
                     {.kind = local::Kind::group,
                      .id = call.key.id,
                      .permissions = call.group_permissions,
                      .exported = local::kAllAdapters,
                      .contents = {std::move(memory)}}));
  groups_.try_emplace(call.key);
  return {};
}

void Groups::review(local::Key key) {
  const auto group = groups_.find(key);
  if (group == groups_.end()) {
    return;
  }
  Members& members = group->second;
  members.remove_if(
      [](const Member& member) { return os::wait_readable(member.ticket.fds.front()->get(), {}); });
  directory_.find(key, {})->connections = static_cast<std::uint32_t>(members.size());
  if (members.empty()) {
    directory_.release(key, {});
    groups_.erase(group);
  }
}

}  // namespace porpoise::nodemgr
