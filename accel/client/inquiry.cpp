#include "accel/client/inquiry.hpp"

#include <list>

#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {
namespace {

Result<Channel> call_worker(const Session& session, NodeId node, std::size_t max_message) {
  auto channel = Channel::connect(session, node, local::kWorkerPort, {.max_message = max_message});
  if (!channel && channel.error().code() == Errc::not_found) {
    return fail(Errc::not_found,
                "the accelerator worker of node {} does not run; see `porpoise diag`",
                number(node));
  }
  return channel;
}

}  // namespace

std::future<Result<Channel>> dial_worker(const std::shared_ptr<const Caller>& caller, NodeId node) {
  const auto promise = std::make_shared<std::promise<Result<Channel>>>();
  std::future<Result<Channel>> future = promise->get_future();
  caller->background.run([promise, caller, node] {
    promise->set_value(call_worker(caller->session, node, kLargestMessage));
  });
  return future;
}

Result<Message> exchange_with_worker(const Session& session, NodeId node, Message question) {
  Channel channel = TRY(call_worker(session, node, kLargestInventory));
  TRY(send(channel, std::move(question)));
  return receive(channel, local::kRequestTimeout);
}

std::map<NodeId, Result<Inventory>> survey(const Session& session, const Background& background,
                                           const local::PoolPlan& plan) {
  std::map<NodeId, Result<Inventory>> inventories;
  std::list<std::optional<os::Thread>> threads;
  for (const local::Lender& lender : plan.lenders) {
    threads.push_back(
        background.start([&session, node = lender.node, &answer = inventories[lender.node]] {
          answer = ask_worker<Inventory>(session, node, Survey{});
        }));
  }
  threads.clear();
  return inventories;
}

}  // namespace porpoise::accel::detail
