// Calls the other node managers.
#pragma once

#include "control/rpc/completions.hpp"
#include "nodemgr/base/peers.hpp"
#include "nodemgr/rpc/conversions.hpp"
#include "nodemgr/rpc/routes.hpp"
#include "proto/peer.grpc.pb.h"
#include "sisci/local/runtime_dir.hpp"

namespace porpoise::nodemgr::rpc {

class PeerClient {
 public:
  using Stub = proto::Peer::Stub;

  // Less than a program waits for us, so that it hears which manager is at fault.
  static constexpr auto kPatience = local::kRequestTimeout - std::chrono::seconds(1);

  PeerClient(grpc::CompletionQueue* queue, const Routes& routes) : queue_(queue), routes_(routes) {}

  /// `method` is one of the stub's Async functions. With no `patience` it waits for ever.
  template <class Reply, class Method, class Request>
  void invoke(NodeId node, Method method, const Request& request,
              std::optional<std::chrono::seconds> patience,
              std::function<void(Result<Reply>)> on_reply) {
    struct Exchange {
      grpc::ClientContext context;
      std::shared_ptr<Stub> stub;
      std::unique_ptr<grpc::ClientAsyncResponseReader<Reply>> reader;
      Reply reply;
      grpc::Status status;
    };
    auto exchange = std::make_shared<Exchange>();
    if (patience) {
      exchange->context.set_deadline(std::chrono::system_clock::now() + *patience);
    }
    exchange->stub = stub_for(node);
    exchange->reader = (*exchange->stub.*method)(&exchange->context, request, queue_);
    open_calls_.insert(&exchange->context);
    exchange->reader->Finish(
        &exchange->reply, &exchange->status,
        control::tag([this, node, exchange, on_reply = std::move(on_reply)](bool /*ok*/) {
          open_calls_.erase(&exchange->context);
          if (!exchange->status.ok()) {
            on_reply(give_up(node, exchange->stub, exchange->status));
          } else if (exchange->reply.has_refusal()) {
            on_reply(Failure(read(exchange->reply.refusal())));
          } else {
            on_reply(std::move(exchange->reply));
          }
        }));
  }

  void forget(NodeId node) { stubs_.erase(node); }

  void cancel_all() {
    for (grpc::ClientContext* context : std::exchange(open_calls_, {})) {
      context->TryCancel();
    }
  }

 private:
  std::shared_ptr<Stub> stub_for(NodeId node) {
    std::shared_ptr<Stub>& stub = stubs_[node];
    if (!stub) {
      stub = proto::Peer::NewStub(routes_.channel_to(node));
    }
    return stub;
  }

  Failure give_up(NodeId node, const std::shared_ptr<Stub>& stub, const grpc::Status& status) {
    if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED) {
      return fail(Errc::node_unreachable, "{}", local::manager_silent(node).message());
    }
    // The next call gets a new channel, which finds a restarted manager at once.
    if (stubs_[node] == stub) {
      stubs_.erase(node);
    }
    return routes_.explain_failure(node, status);
  }

  grpc::CompletionQueue* queue_;
  const Routes& routes_;
  std::map<NodeId, std::shared_ptr<Stub>> stubs_;
  std::set<grpc::ClientContext*> open_calls_;
};

}  // namespace porpoise::nodemgr::rpc
