// Calling workers, and single questions to them, each on a channel of its own.
#pragma once

#include <map>

#include "accel/client/background.hpp"
#include "accel/format/messages.hpp"

namespace porpoise::accel::detail {

/// What a pool needs to call workers.
struct Caller {
  Session session;
  Background background;
};

/// A channel to a node's worker.
std::future<Result<Channel>> dial_worker(const std::shared_ptr<const Caller>& caller, NodeId node);

Result<Message> exchange_with_worker(const Session& session, NodeId node, Message question);

template <class Reply>
Result<Reply> ask_worker(const Session& session, NodeId node, Message question) {
  return as_reply<Reply>(exchange_with_worker(session, node, std::move(question)));
}

/// Asks all lenders at once.
std::map<NodeId, Result<Inventory>> survey(const Session& session, const Background& background,
                                           const local::PoolPlan& plan);

}  // namespace porpoise::accel::detail
