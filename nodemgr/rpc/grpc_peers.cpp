// Peers, over gRPC. The headers beside this file are its parts, so gRPC's are compiled only once.
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "nodemgr/rpc/peer_client.hpp"
#include "nodemgr/rpc/peer_server.hpp"

namespace porpoise::nodemgr {
namespace rpc {
namespace {

constexpr std::chrono::milliseconds kLongestRetry{500};
constexpr int kMaxMessageBytes = 1 << 20;

class GrpcPeers final : public Peers {
 public:
  GrpcPeers(os::EventLoop& loop, Routes routes, NodeId node, Handlers handlers)
      : loop_(loop),
        routes_(std::move(routes)),
        node_(node),
        handlers_(std::move(handlers)),
        answering_(handlers_, routes_) {}

  ~GrpcPeers() override {
    if (!server_) {
      return;
    }
    completions_->mute();
    {
      const auto lock = loop_.lock();
      followed_.clear();
      calling_->cancel_all();
      answering_.release_watchers();
    }
    server_->Shutdown(std::chrono::system_clock::now());
    completions_.reset();
  }

  Result<> start() {
    grpc::ServerBuilder builder;
    routes_.listen(builder);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    builder.RegisterService(&answering_.service());
    auto queue = builder.AddCompletionQueue();
    grpc::ServerCompletionQueue* const for_server = queue.get();
    server_ = builder.BuildAndStart();
    completions_ = std::make_unique<control::Completions>(loop_, std::move(queue));
    if (!server_) {
      return routes_.explain_failure_to_listen();
    }
    calling_.emplace(completions_->queue(), routes_);
    answering_.start(for_server);
    return {};
  }

  void call(NodeId node, const Call& call,
            std::function<void(Result<std::string>)> on_reply) override {
    proto::ConnectRequest request;
    write(call, request);
    calling_->invoke<proto::ConnectReply>(
        node, &PeerClient::Stub::AsyncConnect, request, PeerClient::kPatience,
        [on_reply = std::move(on_reply)](const Result<proto::ConnectReply>& reply) {
          on_reply(reply ? Result<std::string>(reply->fabric()) : Failure(reply.error()));
        });
  }

  void probe(local::Far far, std::function<void(Result<>)> on_reply) override {
    proto::ProbeRequest request;
    write({node_, far.adapter}, *request.mutable_caller());
    calling_->invoke<proto::ProbeReply>(
        far.node, &PeerClient::Stub::AsyncProbe, request, PeerClient::kPatience,
        [on_reply = std::move(on_reply)](const Result<proto::ProbeReply>& reply) {
          on_reply(reply ? Result<>() : Failure(reply.error()));
        });
  }

  void ask_broker(NodeId node, std::string question,
                  std::function<void(Result<std::string>)> on_reply) override {
    proto::SocketsRequest request;
    write({node_, {}}, *request.mutable_caller());
    request.set_question(std::move(question));
    calling_->invoke<proto::SocketsReply>(
        node, &PeerClient::Stub::AsyncSockets, request, PeerClient::kPatience,
        [on_reply = std::move(on_reply)](const Result<proto::SocketsReply>& reply) {
          on_reply(reply ? Result<std::string>(reply->answer()) : Failure(reply.error()));
        });
  }

  std::optional<bool> follow(NodeId node) override {
    const auto [followed, is_new] = followed_.try_emplace(node);
    if (is_new) {
      watch(node);
    }
    return followed->second.running;
  }

  Result<> follow_network(const Network& network) override {
    for (const NodeId node : TRY(routes_.follow(network))) {
      calling_->forget(node);
    }
    return {};
  }

  void announce_link_change() override { answering_.announce_change(); }

 private:
  struct Followed {
    std::optional<bool> running;
    std::uint64_t state = 0;
    std::chrono::milliseconds pause = local::kRedialPeriod;
    os::EventLoop::Watch retry;
  };

  void watch(NodeId node) {
    proto::WatchRequest request;
    write({node_, {}}, *request.mutable_caller());
    request.set_known_state(followed_[node].state);
    calling_->invoke<proto::WatchReply>(
        node, &PeerClient::Stub::AsyncWatch, request, std::nullopt,
        [this, node](const Result<proto::WatchReply>& reply) { on_watch_reply(node, reply); });
  }

  void on_watch_reply(NodeId node, const Result<proto::WatchReply>& reply) {
    if (!handlers_.is_followed(node)) {
      followed_.erase(node);
      return;
    }
    Followed& followed = followed_[node];
    if (std::exchange(followed.running, reply.has_value()) != false || reply) {
      handlers_.on_news(node, reply.has_value());
    }
    if (reply) {
      followed.state = reply->state();
      followed.pause = local::kRedialPeriod;
      watch(node);
    } else {
      followed.state = 0;
      followed.retry = loop_.after(followed.pause, [this, node] { watch(node); });
      followed.pause = std::min(followed.pause * 3 / 2, kLongestRetry);
    }
  }

  os::EventLoop& loop_;
  Routes routes_;
  NodeId node_;
  Handlers handlers_;
  PeerServer answering_;
  std::optional<PeerClient> calling_;
  std::map<NodeId, Followed> followed_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<control::Completions> completions_;
};

}  // namespace
}  // namespace rpc

Result<std::unique_ptr<Peers>> Peers::open(os::EventLoop& loop,
                                           const std::filesystem::path& peers_dir, NodeId node,
                                           const Network& network, Handlers handlers) {
  rpc::Routes routes = TRY(rpc::Routes::open(peers_dir, node, network));
  auto peers = std::make_unique<rpc::GrpcPeers>(loop, std::move(routes), node, std::move(handlers));
  TRY(peers->start());
  return peers;
}

}  // namespace porpoise::nodemgr
