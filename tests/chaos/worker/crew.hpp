// A worker's threads, and the commands that steer them.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "tests/chaos/worker/dice.hpp"
#include "tests/chaos/worker/verdict.hpp"

namespace porpoise::chaos {

/// Its threads run until the process ends.
class Crew {
 public:
  Crew(const std::string& name, std::uint64_t seed);

  [[nodiscard]] const Name& name() const { return name_; }

  /// A thread that begins one exchange after another.
  void add_lane(std::string kind, std::function<void(std::uint64_t seed)> exchange);

  /// `await_caller` blocks, and returns what serves the caller.
  void add_servers(std::size_t count, const std::function<std::function<void()>()>& await_caller);

  /// Obeys standard input until it ends:
  ///   flow    says "flowed" once each lane has got a new exchange through, and has stopped
  ///   count   says "counted", with figures, once no caller is being served
  ///   work    starts the lanes again
  [[noreturn]] void obey();

 private:
  struct Lane {
    std::string kind;
    std::uint64_t done = 0;
    bool is_owing = false;
  };

  void run_lane(Lane& lane, const std::function<void(std::uint64_t)>& exchange, Dice dice);
  void change(const std::function<void()>& how);
  /// Names what it waits for each second, so that a hang explains itself.
  void flow(std::unique_lock<std::mutex>& lock);
  std::string figures();

  Name name_{};
  Dice dice_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Lane> lanes_;
  std::size_t serving_ = 0;
  std::uint64_t abandoned_ = 0;
  bool is_resting_ = false;
};

}  // namespace porpoise::chaos
