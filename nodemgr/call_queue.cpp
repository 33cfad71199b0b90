#include "nodemgr/call_queue.hpp"

#include <utility>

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
    if (const Result<> started =
            turn.start([this, key](const Result<>& outcome) { on_end(key, outcome); })) {
      ++line.under_way;
    } else {
      turn.on_failure(started.error());
    }
  }
  if (line.under_way == 0) {
    lines_.erase(key);
  }
}

void CallQueue::on_end(Key key, const Result<>& outcome) {
  Line& line = lines_.at(key);
  --line.under_way;
  if (!outcome && outcome.error().code() == Errc::node_unreachable) {
    for (const Turn& turn : std::exchange(line.waiting, {})) {
      turn.on_failure(outcome.error());
    }
  }
  advance(key);
}

}  // namespace porpoise::nodemgr
