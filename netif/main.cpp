// dis_ipd: serves a node's IP interface.
#include "control/daemon.hpp"
#include "control/log.hpp"
#include "control/notify.hpp"
#include "netif/keeper.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::netif {
namespace {

Result<> serve(const std::string& node_text, const local::IpSettings& own) {
  const auto node = node_text.empty() ? std::nullopt : std::optional(TRY(parse_node_id(node_text)));
  TRY(Addressing::of(own));
  const os::Fd signals = TRY(control::catch_signals({SIGTERM, SIGINT}));
  os::raise_descriptor_limit();
  start_log("ip");
  Keeper keeper(node, own, TRY(os::Doorbell::create()));
  control::notify_ready();
  return keeper.run(signals.get());
}

int run(int argc, char** argv) {
  CLI::App app(
      "Gives one Porpoise node the IP interface dis0, which leads over the fabric to the other "
      "nodes. Its addresses come from [ip] in cluster.toml. It needs CAP_NET_ADMIN.",
      "dis_ipd");
  std::string node;
  local::IpSettings own;
  app.add_option("--node", node, "The node (default: PORPOISE_NODE, or the lowest)")
      ->type_name("ID");
  app.add_option("--network", own.networks,
                 "In place of the configuration's, such as 10.77.0.0/16; one of each family")
      ->delimiter(',')
      ->type_name("NETWORK");
  app.add_option("--mtu", own.mtu, "In place of the configuration's (default: 65520)")
      ->type_name("BYTES");
  return control::run_daemon(app, argc, argv, [&] { return serve(node, own); });
}

}  // namespace
}  // namespace porpoise::netif

int main(int argc, char** argv) {
  try {
    return porpoise::netif::run(argc, argv);
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "dis_ipd: %s\n", error.what());
    return 1;
  }
}
