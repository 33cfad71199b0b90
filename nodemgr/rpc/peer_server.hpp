// Answers the other node managers.
#pragma once

#include <grpcpp/server_context.h>

#include "control/rpc/completions.hpp"
#include "nodemgr/base/peers.hpp"
#include "nodemgr/rpc/conversions.hpp"
#include "nodemgr/rpc/routes.hpp"
#include "proto/peer.grpc.pb.h"
#include "sisci/os/random.hpp"

namespace porpoise::nodemgr::rpc {

using control::tag;

class PeerServer {
 public:
  PeerServer(const Peers::Handlers& handlers, const Routes& routes)
      : handlers_(handlers), routes_(routes) {}

  [[nodiscard]] grpc::Service& service() { return service_; }

  void start(grpc::ServerCompletionQueue* queue) {
    queue_ = queue;
    expect(&Service::RequestConnect, &PeerServer::connect);
    expect(&Service::RequestProbe, &PeerServer::probe);
    expect(&Service::RequestWatch, &PeerServer::watch);
    expect(&Service::RequestSockets, &PeerServer::sockets);
  }

  void announce_change() {
    ++state_;
    release_watchers();
  }

  void release_watchers() {
    for (const auto& [node, watcher] : std::exchange(watchers_, {})) {
      report_state(watcher);
    }
  }

 private:
  using Service = proto::Peer::AsyncService;

  template <class Request, class Reply>
  struct Exchange {
    grpc::ServerContext context;
    Request request;
    Reply reply;
    grpc::ServerAsyncResponseWriter<Reply> writer{&context};
  };
  template <class Request, class Reply>
  using Shared = std::shared_ptr<Exchange<Request, Reply>>;
  using Watcher = Shared<proto::WatchRequest, proto::WatchReply>;

  /// Keeps one request of a method on order, and passes each that comes to `handle`.
  template <class Order, class Request, class Reply>
  void expect(Order order, Result<> (PeerServer::*handle)(const Shared<Request, Reply>&)) {
    auto exchange = std::make_shared<Exchange<Request, Reply>>();
    (service_.*order)(&exchange->context, &exchange->request, &exchange->writer, queue_, queue_,
                      tag([this, order, handle, exchange](bool ok) {
                        if (!ok) {
                          return;
                        }
                        expect(order, handle);
                        const auto node = static_cast<NodeId>(exchange->request.caller().node());
                        const Result<> handled =
                            routes_.check_caller(exchange->context, node).and_then([&] {
                              return (this->*handle)(exchange);
                            });
                        if (!handled) {
                          write(handled.error(), *exchange->reply.mutable_refusal());
                          finish(exchange);
                        }
                      }));
  }

  template <class Request, class Reply>
  static void finish(const Shared<Request, Reply>& exchange) {
    exchange->writer.Finish(exchange->reply, grpc::Status::OK, tag([exchange](bool /*ok*/) {}));
  }

  Result<> connect(const Shared<proto::ConnectRequest, proto::ConnectReply>& exchange) {
    exchange->reply.set_fabric(TRY(handlers_.on_call(TRY(read(exchange->request)))));
    finish(exchange);
    return {};
  }

  Result<> probe(const Shared<proto::ProbeRequest, proto::ProbeReply>& exchange) {
    TRY(handlers_.on_probe(TRY(read(exchange->request.caller()))));
    finish(exchange);
    return {};
  }

  Result<> sockets(const Shared<proto::SocketsRequest, proto::SocketsReply>& exchange) {
    const NodeId from = TRY(read(exchange->request.caller())).node;
    exchange->reply.set_answer(
        TRY(handlers_.on_broker_question(from, exchange->request.question())));
    finish(exchange);
    return {};
  }

  Result<> watch(const Watcher& watcher) {
    const NodeId node = TRY(read(watcher->request.caller())).node;
    if (watcher->request.known_state() != state_) {
      report_state(watcher);
    } else if (const Watcher earlier = std::exchange(watchers_[node], watcher)) {
      report_state(earlier);  // It came from that node's previous manager.
    }
    return {};
  }

  void report_state(const Watcher& watcher) const {
    watcher->reply.set_state(state_);
    finish(watcher);
  }

  const Peers::Handlers& handlers_;
  const Routes& routes_;
  Service service_;
  grpc::ServerCompletionQueue* queue_ = nullptr;
  std::uint64_t state_ = os::random_number() / 2 + 1;
  std::map<NodeId, Watcher> watchers_;
};

}  // namespace porpoise::nodemgr::rpc
