// Keeps one user's calls to another node from getting in the way of other users'.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <porpoise/error.hpp>
#include <porpoise/types.hpp>

namespace porpoise::nodemgr {

class CallQueue {
 public:
  /// Of one user to one node.
  static constexpr std::size_t kMostUnderWay = 32;
  /// Less than a program waits for its answer.
  static constexpr std::chrono::seconds kLongestWait{3};

  using OnEnd = std::function<void()>;

  struct Turn {
    /// Unless it fails, it arranges for its argument to be called, later.
    std::function<Result<>(OnEnd)> start;
    std::function<void(const Error&)> on_failure;
    std::chrono::steady_clock::time_point asked = std::chrono::steady_clock::now();
  };

  /// The call starts now or when an earlier one ends, unless it has waited too long by then.
  void add(uid_t user, NodeId node, Turn turn);

 private:
  using Key = std::pair<uid_t, NodeId>;

  struct Line {
    std::size_t under_way = 0;
    std::deque<Turn> waiting;
  };

  void advance(Key key);
  Result<> start(Key key, const Turn& turn);

  std::map<Key, Line> lines_;
};

}  // namespace porpoise::nodemgr
