// What a node's devices have done, and for whom.
#pragma once

#include <deque>
#include <map>

#include "accel/format/messages.hpp"

namespace porpoise::accel {

class JobLog {
 public:
  std::uint64_t next_number() { return ++last_number_; }

  void note_end(Job job) {
    constexpr std::size_t kMostKept = 100;
    ended_.push_back(std::move(job));
    if (ended_.size() > kMostKept) {
      ended_.pop_front();
    }
  }

  void charge(uid_t user, std::uint64_t nanoseconds) { nanoseconds_[user] += nanoseconds; }

  [[nodiscard]] std::vector<Job> ended() const { return {ended_.begin(), ended_.end()}; }

  [[nodiscard]] std::vector<local::DeviceUse> heaviest_users() const {
    constexpr std::size_t kMostShown = 32;
    std::vector<local::DeviceUse> users;
    users.reserve(nanoseconds_.size());
    for (const auto& [user, nanoseconds] : nanoseconds_) {
      users.push_back({user, nanoseconds});
    }
    std::ranges::sort(users, std::greater(), &local::DeviceUse::nanoseconds);
    users.resize(std::min(users.size(), kMostShown));
    return users;
  }

 private:
  std::uint64_t last_number_ = 0;
  std::deque<Job> ended_;
  std::map<uid_t, std::uint64_t> nanoseconds_;
};

}  // namespace porpoise::accel
