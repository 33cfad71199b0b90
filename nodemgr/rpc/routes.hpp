// The ways to the other node managers: Unix sockets on this host, and mutual TLS to other hosts.
// A manager is believed when it says which user is calling, so nobody else may get through.
#pragma once

#include "control/rpc/tls.hpp"
#include "nodemgr/base/settings.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr::rpc {

class Routes {
 public:
  static Result<Routes> open(const std::filesystem::path& peers_dir, NodeId node,
                             const Network& network) {
    Routes routes(TRY(os::SocketDirectory::open(peers_dir)), node);
    TRY(routes.follow(network));
    return routes;
  }

  /// Returns the nodes to which open channels are no longer the right way.
  Result<std::vector<NodeId>> follow(const Network& network) {
    const Network before = std::exchange(network_, network);
    std::vector<NodeId> moved;
    for (const auto& [node, address] : before.peers) {
      const auto now = network_.peers.find(node);
      if (now == network_.peers.end() || now->second != address ||
          key_of(node, before) != key_of(node, network_)) {
        moved.push_back(node);
      }
    }
    if (!network_.listen.empty()) {
      credentials_ = TRY(control::load(identity()));
    }
    return moved;
  }

  void listen(grpc::ServerBuilder& builder) const {
    builder.AddListeningPort(control::unix_address(directory_, socket_name(node_)),
                             grpc::InsecureServerCredentials());
    if (!network_.listen.empty()) {
      control::listen_with_tls(builder, network_.listen, identity());
    }
  }

  /// Succeeds if the caller may speak for `node`.
  [[nodiscard]] Result<> check_caller(const grpc::ServerContext& context, NodeId node) const {
    if (node == node_) {
      return fail(Errc::permission_denied, "the caller claims to be node {}, as this one is",
                  number(node));
    }
    return control::check_speaker(control::caller_of(context), node, key_of(node, network_));
  }

  [[nodiscard]] std::shared_ptr<grpc::Channel> channel_to(NodeId node) const {
    const auto distant = network_.peers.find(node);
    if (distant == network_.peers.end()) {
      return control::local_channel(directory_, socket_name(node));
    }
    // By its key where that is known, so that a revoked certificate cannot answer for it.
    const std::string key = key_of(node, network_);
    return control::tls_channel(distant->second, key.empty() ? control::role_of(node) : key,
                                credentials_);
  }

  [[nodiscard]] Failure explain_failure(NodeId node, const grpc::Status& status) const {
    const auto distant = network_.peers.find(node);
    if (distant == network_.peers.end()) {
      return fail(Errc::node_unreachable, "{}", local::manager_gone(node).message());
    }
    return fail(Errc::node_unreachable,
                "cannot reach the node manager of node {} at {}; see that dis_nodemgr runs there, "
                "with a certificate from the same authority ({})",
                number(node), distant->second, status.error_message());
  }

  [[nodiscard]] Failure explain_failure_to_listen() const {
    if (network_.listen.empty()) {
      return fail(Errc::system, "cannot serve gRPC in the runtime directory");
    }
    return fail(Errc::system,
                "cannot serve gRPC at {}; see that this host has that address, and that the "
                "port is free",
                network_.listen);
  }

 private:
  Routes(os::SocketDirectory directory, NodeId node)
      : directory_(std::move(directory)), node_(node) {}

  static std::string key_of(NodeId node, const Network& network) {
    const auto key = network.keys.find(node);
    return key != network.keys.end() ? key->second : "";
  }

  [[nodiscard]] control::Identity identity() const {
    return {network_.certificates, control::role_of(node_)};
  }

  static std::string socket_name(NodeId node) { return local::node_file(node, "grpc"); }

  os::SocketDirectory directory_;
  NodeId node_;
  Network network_;
  control::Credentials credentials_;
};

}  // namespace porpoise::nodemgr::rpc
