#include "netif/dialler.hpp"

#include "netif/frame.hpp"
#include "sisci/local/messages.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::netif {
namespace {

constexpr std::size_t kMostCalls = 32;

Result<Channel> connect_on_any_adapter(const Session& session, NodeId node) {
  Result<Channel> channel = fail(Errc::link_down, "no link is up");
  for (const AdapterInfo& adapter : session.adapters()) {
    if (!channel && can_carry_packets(adapter)) {
      channel = Channel::connect(session, node, local::kInterfacePort,
                                 {.adapter = adapter.number,
                                  .max_message = kLargestFrame,
                                  .outage_limit = kOutageLimit,
                                  .mapped_only = true});
    }
  }
  return channel;
}

}  // namespace

bool Dialler::dial(NodeId node) {
  if (calls_.size() >= kMostCalls) {
    return false;
  }
  std::promise<Result<Channel>> promise;
  Call& call = calls_[node];
  call.channel = promise.get_future();
  call.thread = std::jthread([this, node, promise = std::move(promise)]() mutable {
    promise.set_value(connect_on_any_adapter(session_, node));
    bell_.ring();
  });
  return true;
}

std::vector<Dialler::Outcome> Dialler::take_outcomes() {
  bell_.clear();
  std::vector<Outcome> outcomes;
  for (auto call = calls_.begin(); call != calls_.end();) {
    if (call->second.channel.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      outcomes.push_back({call->first, call->second.channel.get()});
      call = calls_.erase(call);
    } else {
      ++call;
    }
  }
  return outcomes;
}

}  // namespace porpoise::netif
