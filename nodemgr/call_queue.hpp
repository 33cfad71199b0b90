// Keeps one user's calls to another node from getting in the way of other users'.
#pragma once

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

  /// Takes the call's outcome, later.
  using OnEnd = std::function<void(const Result<>&)>;

  struct Turn {
    /// Unless it fails, it arranges for its argument to be called.
    std::function<Result<>(OnEnd)> start;
    std::function<void(const Error&)> on_failure;
  };

  /// The call starts now or when an earlier one ends. If that one finds the node out of reach, this
  /// one fails alike.
  void add(uid_t user, NodeId node, Turn turn);

 private:
  using Key = std::pair<uid_t, NodeId>;

  struct Line {
    std::size_t under_way = 0;
    std::deque<Turn> waiting;
  };

  void advance(Key key);
  void on_end(Key key, const Result<>& outcome);

  std::map<Key, Line> lines_;
};

}  // namespace porpoise::nodemgr
