#include "accel/client/inquiry.hpp"

#include <list>

#include "accel/client/background.hpp"
#include "accel/client/lane.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel::detail {

Result<Message> exchange_with_worker(const Session& session, NodeId node, Message question) {
  Channel channel = TRY(call_worker(session, node, kLargestInventory));
  TRY(send(channel, std::move(question)));
  return receive(channel, local::kRequestTimeout);
}

std::map<NodeId, Result<Inventory>> survey(const Session& session, const local::PoolPlan& plan) {
  std::map<NodeId, Result<Inventory>> inventories;
  std::list<std::optional<os::Thread>> threads;
  for (const local::Lender& lender : plan.lenders) {
    threads.push_back(run_aside([&session, node = lender.node, &answer = inventories[lender.node]] {
      answer = ask_worker<Inventory>(session, node, Survey{});
    }));
  }
  threads.clear();
  return inventories;
}

}  // namespace porpoise::accel::detail
