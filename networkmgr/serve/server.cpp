#include "networkmgr/serve/server.hpp"

#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>

#include <atomic>

#include "control/files.hpp"
#include "control/rpc/stream.hpp"
#include "control/rpc/tls.hpp"
#include "networkmgr/admin/protocol.hpp"
#include "proto/network.grpc.pb.h"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr int kMostCallsOfAConnection = 16;
constexpr int kMostAdminCalls = 32;
// The rest wait for calls, and refuse those that are too many.
constexpr int kMostAdminThreads = 4 * kMostAdminCalls;

class NodeCall final : public control::Stream<proto::FromNode, proto::ToNode>, public Line {
 public:
  NodeCall(Roster& roster, std::set<NodeCall*>& open_calls)
      : roster_(roster), open_calls_(open_calls) {}
  ~NodeCall() override { open_calls_.erase(this); }

  /// Keeps one call on order.
  static void expect(proto::Network::AsyncService& service, grpc::ServerCompletionQueue* queue,
                     Roster& roster, std::set<NodeCall*>& open_calls) {
    const auto call = std::make_shared<NodeCall>(roster, open_calls);
    service.RequestAttend(&call->context_, &call->wire_, queue, queue,
                          call->then([&service, queue, self = call.get()](bool ok) {
                            if (ok) {
                              expect(service, queue, self->roster_, self->open_calls_);
                              self->open_calls_.insert(self);
                              self->caller_ = control::caller_of(self->context_);
                              self->open();
                            }
                          }));
  }

  [[nodiscard]] const control::Caller& caller() const override { return caller_; }
  void send(proto::ToNode order) override { queue(std::move(order)); }
  void refuse(const std::string& why) override {
    status_ = {grpc::StatusCode::PERMISSION_DENIED, why};
    end();
  }
  void cancel() override { context_.TryCancel(); }

 private:
  void start_read(proto::FromNode* message, void* done) override { wire_.Read(message, done); }
  void start_write(const proto::ToNode& message, void* done) override {
    wire_.Write(message, done);
  }
  void finish() override {
    wire_.Finish(status_, then([](bool /*ok*/) {}));
  }
  void on_message(proto::FromNode message) override {
    roster_.on_message(*this, std::move(message));
  }
  void on_end_of_input() override { roster_.on_closed(*this); }

  Roster& roster_;
  std::set<NodeCall*>& open_calls_;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<proto::ToNode, proto::FromNode> wire_{&context_};
  control::Caller caller_;
  grpc::Status status_;
};

class AdminService final : public proto::Admin::Service {
 public:
  AdminService(os::EventLoop& loop, Roster& roster, Desk& desk)
      : loop_(loop), roster_(roster), desk_(desk) {}

#define PORPOISE_SERVE(Method, Request, Reply, function)                              \
  grpc::Status Method(grpc::ServerContext* context, const proto::Request* request,    \
                      proto::Reply* reply) override {                                 \
    return answer(serve(*context, [&] { return desk_.function(*request); }), *reply); \
  }
  PORPOISE_ADMIN_METHODS(PORPOISE_SERVE)
#undef PORPOISE_SERVE

  grpc::Status InstallPackage(grpc::ServerContext* context,
                              grpc::ServerReader<proto::PackagePart>* parts,
                              proto::Change* reply) override {
    const auto next_part = [parts](proto::PackagePart& part) { return parts->Read(&part); };
    return answer(serve(*context, [&] { return desk_.install(next_part); }), *reply);
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> serve(const grpc::ServerContext& context, Work work) {
    TRY(admit(context));
    if (++under_way_ > kMostAdminCalls) {
      --under_way_;
      return fail(Errc::limit_reached,
                  "the network manager is busy: it serves at most {} calls at once; try again",
                  kMostAdminCalls);
    }
    auto outcome = work();
    --under_way_;
    return outcome;
  }

  Result<> admit(const grpc::ServerContext& context) {
    if (const control::Caller caller = control::caller_of(context);
        !caller.may_be(control::kAdminRole)) {
      const std::string why = fmt::format("the certificate is made out to {}, not to an admin",
                                          caller.names.empty() ? "nobody" : caller.names.front());
      const auto lock = loop_.lock();
      roster_.note_refusal(caller, why);
      return fail(Errc::permission_denied, "{}; use admin.pem and admin.key", why);
    }
    const auto given = context.client_metadata().find(kVersionMetadata);
    const std::string version = given != context.client_metadata().end()
                                    ? std::string(given->second.data(), given->second.size())
                                    : "none";
    if (version != kAdminVersion) {
      return fail(Errc::version_mismatch,
                  "admin protocol version {} met version {}; use a `porpoise` of the network "
                  "manager's release, {}",
                  printable(version, 10), kAdminVersion, this_release());
    }
    return {};
  }

  template <class Reply>
  static grpc::Status answer(Result<Reply> outcome, Reply& reply) {
    if (!outcome) {
      return {outcome.error().code() == Errc::permission_denied
                  ? grpc::StatusCode::PERMISSION_DENIED
                  : grpc::StatusCode::FAILED_PRECONDITION,
              outcome.error().message()};
    }
    reply = std::move(*outcome);
    return grpc::Status::OK;
  }

  os::EventLoop& loop_;
  Roster& roster_;
  Desk& desk_;
  std::atomic<int> under_way_ = 0;
};

class GrpcServer final : public Server {
 public:
  GrpcServer(os::EventLoop& loop, os::SocketDirectory sockets, Roster& roster, Desk& desk)
      : loop_(loop), sockets_(std::move(sockets)), roster_(roster), admin_(loop, roster, desk) {}

  ~GrpcServer() override {
    if (!server_) {
      return;
    }
    if (const auto lock = loop_.lock()) {
      completions_->mute();
      for (NodeCall* call : open_calls_) {
        roster_.on_closed(*call);
        call->cancel();
      }
    }
    // Long enough for the answer to an admin whose change has brought us here.
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
    completions_.reset();
  }

  Result<> start(const Doors& doors) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(control::unix_address(sockets_, control::kManagerSocket),
                             grpc::InsecureServerCredentials());
    if (!doors.listen.empty()) {
      TRY(control::load(doors.identity));
      control::listen_with_tls(builder, doors.listen, doors.identity);
      builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, control::kPingMilliseconds);
      builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, control::kPingPatienceMilliseconds);
      builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    }
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostCallsOfAConnection);
    builder.SetMaxReceiveMessageSize(kLargestRequest);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostAdminThreads));
    builder.RegisterService(&network_);
    builder.RegisterService(&admin_);
    auto queue = builder.AddCompletionQueue();
    grpc::ServerCompletionQueue* const for_nodes = queue.get();
    server_ = builder.BuildAndStart();
    completions_.emplace(loop_, std::move(queue));
    if (!server_) {
      return fail(
          Errc::system,
          "cannot listen at {}; see that this host has that address, and that the port is free",
          doors.listen.empty() ? doors.peers_dir.native() : doors.listen);
    }
    const auto lock = loop_.lock();
    NodeCall::expect(network_, for_nodes, roster_, open_calls_);
    return {};
  }

 private:
  os::EventLoop& loop_;
  os::SocketDirectory sockets_;
  Roster& roster_;
  std::set<NodeCall*> open_calls_;
  proto::Network::AsyncService network_;
  AdminService admin_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<control::Completions> completions_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::open(os::EventLoop& loop, const Doors& doors,
                                             Roster& roster, Desk& desk) {
  auto server = std::make_unique<GrpcServer>(loop, TRY(os::SocketDirectory::open(doors.peers_dir)),
                                             roster, desk);
  TRY(server->start(doors));
  return server;
}

}  // namespace porpoise::networkmgr
