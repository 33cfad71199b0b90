// Single questions to workers, each on a channel of its own.
#pragma once

#include <map>

#include "accel/format/messages.hpp"

namespace porpoise::accel::detail {

Result<Message> exchange_with_worker(const Session& session, NodeId node, Message question);

template <class Reply>
Result<Reply> ask_worker(const Session& session, NodeId node, Message question) {
  return as_reply<Reply>(exchange_with_worker(session, node, std::move(question)));
}

/// Asks all lenders at once.
std::map<NodeId, Result<Inventory>> survey(const Session& session, const local::PoolPlan& plan);

}  // namespace porpoise::accel::detail
