// What each user holds on this node, against the limits.
#pragma once

#include <map>

#include "nodemgr/base/settings.hpp"
#include "sisci/local/messages.hpp"

namespace porpoise::nodemgr {

class Accounts {
  struct Usage {
    std::uint64_t memory = 0;
    std::uint64_t blocks = 0;
    std::uint64_t objects = 0;
  };

 public:
  /// Stands until it is destroyed.
  class Charge {
   public:
    Charge() = default;
    Charge(Charge&& other) noexcept
        : accounts_(std::exchange(other.accounts_, nullptr)),
          uid_(other.uid_),
          usage_(other.usage_) {}
    Charge& operator=(Charge&&) = delete;
    ~Charge();

   private:
    friend Accounts;
    Charge(Accounts& accounts, uid_t uid, Usage usage);

    Accounts* accounts_ = nullptr;
    uid_t uid_ = 0;
    Usage usage_;
  };

  Accounts(NodeId node, const Limits& limits) : node_(node), limits_(limits) {}

  /// What is held beyond new limits stays.
  void set_limits(const Limits& limits) { limits_ = limits; }

  Result<Charge> charge_object(uid_t uid);
  Result<Charge> charge_memory(uid_t uid, std::uint64_t bytes);

  /// For what exists already, whatever the limits say.
  Charge record_memory(uid_t uid, std::uint64_t bytes);
  Charge record_objects(uid_t uid, std::uint64_t count) { return {*this, uid, {.objects = count}}; }

  [[nodiscard]] std::uint64_t memory() const { return memory_; }
  [[nodiscard]] std::vector<local::UserStatus> users() const;

 private:
  [[nodiscard]] Usage usage_of(uid_t uid) const;

  NodeId node_;
  Limits limits_;
  std::map<uid_t, Usage> users_;
  std::uint64_t memory_ = 0;
  std::uint64_t objects_ = 0;
};

}  // namespace porpoise::nodemgr
