// The ways to the other node managers: Unix sockets on this host, and mutual TLS to other hosts.
// A manager is believed when it says which user is calling, so nobody else may get through.
#pragma once

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include <fstream>
#include <sstream>

#include "nodemgr/settings.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr::rpc {

/// The name in a node's certificate.
inline std::string certified_name(std::uint32_t node) { return fmt::format("node-{}", node); }

/// Succeeds if the caller may speak for `node`.
inline Result<> check_identity(const grpc::ServerContext& context, std::uint32_t node) {
  if (context.peer().starts_with("unix:")) {
    return {};
  }
  const std::string wanted = certified_name(node);
  for (const auto& name : context.auth_context()->FindPropertyValues(GRPC_X509_SAN_PROPERTY_NAME)) {
    if (name == wanted) {
      return {};
    }
  }
  return fail(Errc::permission_denied,
              "the certificate of node {} is not made out to {}; give each node its own", node,
              wanted);
}

class Routes {
 public:
  static Result<Routes> open(const std::filesystem::path& peers_dir, NodeId node,
                             const Network& network) {
    Routes routes(TRY(os::SocketDirectory::open(peers_dir)), node, network);
    if (!network.peers.empty()) {
      routes.tls_.pem_root_certs = TRY(routes.read("ca.pem"));
      routes.tls_.pem_cert_chain = TRY(routes.read(local::node_file(node, "pem")));
      routes.tls_.pem_private_key = TRY(routes.read(local::node_file(node, "key")));
    }
    return routes;
  }

  void listen(grpc::ServerBuilder& builder) const {
    builder.AddListeningPort(socket_of(node_), grpc::InsecureServerCredentials());
    if (network_.peers.empty()) {
      return;
    }
    grpc::SslServerCredentialsOptions options(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    options.pem_root_certs = tls_.pem_root_certs;
    options.pem_key_cert_pairs.push_back({tls_.pem_private_key, tls_.pem_cert_chain});
    builder.AddListeningPort(network_.listen, grpc::SslServerCredentials(options));
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kPingMilliseconds / 2);
  }

  [[nodiscard]] std::shared_ptr<grpc::Channel> channel_to(NodeId node) const {
    grpc::ChannelArguments arguments;
    // Otherwise a new channel would inherit the back-off of the one that failed.
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    const auto distant = network_.peers.find(node);
    if (distant == network_.peers.end()) {
      arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
      return grpc::CreateCustomChannel(socket_of(node), grpc::InsecureChannelCredentials(),
                                       arguments);
    }
    arguments.SetSslTargetNameOverride(certified_name(number(node)));
    arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
    // A host that loses power closes no connection.
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 2 * kPingMilliseconds);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    return grpc::CreateCustomChannel("dns:///" + distant->second, grpc::SslCredentials(tls_),
                                     arguments);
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
    if (network_.peers.empty()) {
      return fail(Errc::system, "cannot serve gRPC in the runtime directory");
    }
    return fail(Errc::system,
                "cannot serve gRPC at {}; see that this host has that address, that the port is "
                "free, and that the key in {} fits its certificate",
                network_.listen, network_.certificates.native());
  }

 private:
  static constexpr int kPingMilliseconds = 5000;

  Routes(os::SocketDirectory directory, NodeId node, Network network)
      : directory_(std::move(directory)), node_(node), network_(std::move(network)) {}

  [[nodiscard]] std::string socket_of(NodeId node) const {
    // By descriptor, since an address is a URI, in which a path's own characters could mean more.
    return "unix:" + directory_.descriptor_path(local::node_file(node, "grpc"));
  }

  [[nodiscard]] Result<std::string> read(const std::string& name) const {
    const std::filesystem::path path = network_.certificates / name;
    const std::ifstream file(path);
    if (!file) {
      const Error error = fail_errno(errno, "read {}", path.native()).value();
      return fail(error.code(), "{}; make it with scripts/make-certificates", error.message());
    }
    std::ostringstream text;
    text << file.rdbuf();
    if (text.view().find("-----BEGIN ") == std::string_view::npos) {
      return fail(Errc::invalid_argument, "{} is not a PEM file", path.native());
    }
    return std::move(text).str();
  }

  os::SocketDirectory directory_;
  NodeId node_;
  Network network_;
  grpc::SslCredentialsOptions tls_;
};

}  // namespace porpoise::nodemgr::rpc
