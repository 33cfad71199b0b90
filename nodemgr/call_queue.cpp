#include "nodemgr/call_queue.hpp"

#include <utility>

#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr {

void CallQueue::add(uid_t user, NodeId node, Turn turn) {
  lines_[{user, node}].waiting.push_back(std::move(turn));
  advance({user, node});
}

void CallQueue::advance(Key key) {
  Line& line = lines_.at(key);
  while (line.under_way < kMostUnderWay && !line.waiting.empty()) {
    const Turn turn = std::move(line.waiting.front());
    line.waiting.pop_front();
    if (const Result<> started = start(key, turn)) {
      ++line.under_way;
    } else {
      turn.on_failure(started.error());
    }
  }
  if (line.under_way == 0) {
    lines_.erase(key);
  }
}

Result<> CallQueue::start(Key key, const Turn& turn) {
  if (std::chrono::steady_clock::now() - turn.asked > kLongestWait) {
    return fail(Errc::node_unreachable,
                "node {} is slow to answer, and this user has {} calls to it under way; try again",
                number(key.second), kMostUnderWay);
  }
  return turn.start([this, key] {
    --lines_.at(key).under_way;
    advance(key);
  });
}

}  // namespace porpoise::nodemgr
