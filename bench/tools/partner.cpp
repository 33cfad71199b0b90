#include "bench/tools/partner.hpp"

#include <algorithm>

#include "bench/protocol.hpp"
#include "sisci/os/thread.hpp"

namespace porpoise::bench::tools {
namespace {

// Each side introduces itself as soon as the two are connected.
constexpr std::chrono::seconds kIntroductionLimit{10};

Port port_of(const Tool& tool, NodeId client) {
  const auto index = static_cast<unsigned>(&tool - kTools.data());
  return Port{number(kServerPort) - 1 - (index << 16U) - number(client)};
}

std::string server_command(const Tool& tool, NodeId client) {
  return fmt::format("`{} -rn {} -server`", tool.name, number(client));
}

Result<std::optional<int>> only_cpu() {
  const cpu_set_t cpus = TRY(os::cpu_set_of({}));
  return CPU_COUNT(&cpus) == 1 ? std::optional(::sched_getcpu()) : std::nullopt;
}

Result<Partner> introduce(const Session& session, const Tool& tool, Channel channel) {
  const std::optional<int> cpu = TRY(only_cpu());
  TRY(send_introduction(channel, {.tool = std::string(tool.name), .only_cpu = cpu}));
  const Introduction other = TRY(receive_introduction(channel, kIntroductionLimit));
  if (other.tool != tool.name) {
    return fail(Errc::refused, "node {} runs {}, not {}: run the same tool on both nodes",
                number(channel.peer()), other.tool, tool.name);
  }
  const AdapterInfo adapter = session.adapters().at(number(channel.position().adapter));
  const bool same_host = adapter.fabric == "shm" || channel.peer() == session.node();
  return Partner{std::move(channel), adapter, same_host && cpu && cpu == other.only_cpu};
}

// Refuses what no amount of waiting would cure.
Result<> check_partner_node(const Session& session, const Options& options) {
  const Result<> path = session.probe(options.partner, options.adapter);
  const bool may_come = path || path.error().code() == Errc::node_unreachable ||
                        (path.error().code() == Errc::link_down && options.role == Role::follower);
  return may_come ? Result<>() : path;
}

Result<Channel> await_client(const Session& session, const Tool& tool, NodeId client) {
  auto listener =
      Listener::create(session, port_of(tool, client), {.max_message = kMaxProtocolMessage});
  if (!listener && listener.error().code() == Errc::id_in_use) {
    return fail(Errc::id_in_use, "{} already waits on node {}; use it, or stop it",
                server_command(tool, client), number(session.node()));
  }
  auto listening = TRY(std::move(listener));
  fmt::print(stderr, "Waiting for `{} -rn {} -client` on node {}.\n", tool.name,
             number(session.node()), number(client));
  return listening.accept();
}

Result<Channel> dial(const Session& session, const Tool& tool, const Options& options,
                     Timeout wait) {
  return Channel::connect(session, options.partner, port_of(tool, session.node()),
                          {.adapter = options.adapter,
                           .wait = wait,
                           .max_message = kMaxProtocolMessage,
                           .failover = false});
}

bool is_absent(const Result<Channel>& server) {
  return !server && (server.error().code() == Errc::not_found ||
                     server.error().code() == Errc::node_unreachable);
}

Result<Channel> await_server(const Session& session, const Tool& tool, const Options& options) {
  if (auto server = dial(session, tool, options, kNoWait); !is_absent(server)) {
    return server;
  }
  const std::string command = server_command(tool, session.node());
  fmt::print(stderr, "Waiting up to {} s for {} on node {}.\n", options.patience.count(), command,
             number(options.partner));
  auto server = dial(session, tool, options, options.patience);
  if (server || server.error().code() != Errc::not_found) {
    return server;
  }
  for (const Tool& other : kTools) {
    if (auto stranger = dial(session, other, options, kNoWait)) {
      return stranger;
    }
  }
  return fail(Errc::not_found, "no server came within {} s: start {} on node {}",
              options.patience.count(), command, number(options.partner));
}

}  // namespace

Result<Partner> find_partner(const Session& session, const Tool& tool, const Options& options) {
  TRY(check_partner_node(session, options));
  auto channel = TRY(options.role == Role::leader ? await_server(session, tool, options)
                                                  : await_client(session, tool, options.partner));
  return introduce(session, tool, std::move(channel));
}

}  // namespace porpoise::bench::tools
