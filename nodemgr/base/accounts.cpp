#include "nodemgr/base/accounts.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr {

Accounts::Charge::Charge(Accounts& accounts, uid_t uid, Usage usage)
    : accounts_(&accounts), uid_(uid), usage_(usage) {
  Usage& total = accounts.users_[uid];
  total.memory += usage.memory;
  total.blocks += usage.blocks;
  total.objects += usage.objects;
  accounts.memory_ += usage.memory;
  accounts.objects_ += usage.objects;
}

Accounts::Charge::~Charge() {
  if (accounts_ == nullptr) {
    return;
  }
  Usage& total = accounts_->users_[uid_];
  total.memory -= usage_.memory;
  total.blocks -= usage_.blocks;
  total.objects -= usage_.objects;
  accounts_->memory_ -= usage_.memory;
  accounts_->objects_ -= usage_.objects;
  if (total.blocks == 0 && total.objects == 0) {
    accounts_->users_.erase(uid_);
  }
}

Result<Accounts::Charge> Accounts::charge_object(uid_t uid) {
  if (usage_of(uid).objects >= limits_.user_objects) {
    return fail(Errc::quota_exceeded,
                "user {} has reached the quota of {} sessions, segments, interrupts, ports and "
                "channels on node {}; close some, or start its manager with a higher `ulimit -Hn`",
                uid, limits_.user_objects, number(node_));
  }
  if (objects_ >= limits_.node_objects) {
    return fail(Errc::limit_reached,
                "the users of node {} together have reached its limit of {} sessions, segments, "
                "interrupts, ports and channels; close some, or start its manager with a higher "
                "`ulimit -Hn`",
                number(node_), limits_.node_objects);
  }
  return record_objects(uid, 1);
}

Result<Accounts::Charge> Accounts::charge_memory(uid_t uid, std::uint64_t bytes) {
  if (bytes == 0) {
    return fail(Errc::invalid_argument, "a size of 0 bytes is too small; ask for at least 1");
  }
  const Usage usage = usage_of(uid);
  const auto fits = [bytes](std::uint64_t used, std::uint64_t limit) {
    return bytes <= limit && os::round_up_to_pages(bytes) <= limit - std::min(used, limit);
  };
  if (!fits(0, limits_.node_memory) ||
      (fits(usage.memory, limits_.user_memory) && !fits(memory_, limits_.node_memory))) {
    return fail(Errc::out_of_memory,
                "node {} cannot give {} of memory: {} of its {} are in use; ask for less, or raise "
                "its manager's --memory-limit",
                number(node_), size_text(bytes), size_text(memory_),
                size_text(limits_.node_memory));
  }
  if (!fits(usage.memory, limits_.user_memory)) {
    return fail(Errc::quota_exceeded,
                "{} more would exceed user {}'s quota on node {}: {} of {} are in use; remove "
                "segments and have their importers let go, or raise --user-quota",
                size_text(bytes), uid, number(node_), size_text(usage.memory),
                size_text(limits_.user_memory));
  }
  if (usage.blocks >= limits_.user_blocks) {
    return fail(Errc::quota_exceeded,
                "user {} has reached the quota of {} segments and rings on node {}; remove some",
                uid, limits_.user_blocks, number(node_));
  }
  return record_memory(uid, bytes);
}

Accounts::Charge Accounts::record_memory(uid_t uid, std::uint64_t bytes) {
  return {*this, uid, {.memory = os::round_up_to_pages(bytes), .blocks = 1}};
}

std::vector<local::UserStatus> Accounts::users() const {
  std::vector<local::UserStatus> users;
  users.reserve(users_.size());
  for (const auto& [uid, usage] : users_) {
    users.push_back({uid, usage.memory, usage.objects});
  }
  return users;
}

Accounts::Usage Accounts::usage_of(uid_t uid) const {
  const auto found = users_.find(uid);
  return found != users_.end() ? found->second : Usage{};
}

}  // namespace porpoise::nodemgr
