// dis_networkmgr: configures and watches a cluster.
#include "control/daemon.hpp"
#include "control/files.hpp"
#include "control/log.hpp"
#include "networkmgr/serve/manager.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/descriptor_limit.hpp"

namespace porpoise::networkmgr {
namespace {

struct Arguments {
  std::string config_dir = control::config_dir();
  std::string runtime_dir = local::own_runtime_dir();
};

Result<> serve(const Arguments& arguments) {
  const os::Fd signals = TRY(control::catch_signals({SIGTERM, SIGINT, SIGHUP}));
  os::raise_descriptor_limit();
  start_log("network");
  const auto loop = TRY(os::EventLoop::create());
  const auto manager = TRY(Manager::start(*loop, std::filesystem::absolute(arguments.config_dir),
                                          std::filesystem::absolute(arguments.runtime_dir)));
  const auto on_signal = TRY(loop->watch(signals.get(), [&] {
    signalfd_siginfo signal{};
    if (::read(signals.get(), &signal, sizeof signal) > 0) {
      signal.ssi_signo == SIGHUP ? manager->reload() : loop->stop();
    }
  }));
  TRY(manager->run());
  log_info("stopped");
  return {};
}

int run(int argc, char** argv) {
  CLI::App app(
      "The manager of a Porpoise cluster. It gives the nodes their configuration and watches them; "
      "they work on while it is away. SIGHUP puts cluster.toml in force.",
      "dis_networkmgr");
  Arguments arguments;
  app.add_option("--config-dir", arguments.config_dir, "What `porpoise config init` has filled")
      ->type_name("DIR")
      ->default_str("PORPOISE_CONFIG_DIR, or /etc/porpoise");
  app.add_option("--runtime-dir", arguments.runtime_dir, "Where its socket for this host goes")
      ->type_name("DIR")
      ->default_str("PORPOISE_RUNTIME_DIR, or /run/porpoise");
  return control::run_daemon(app, argc, argv, [&] { return serve(arguments); });
}

}  // namespace
}  // namespace porpoise::networkmgr

int main(int argc, char** argv) {
  try {
    return porpoise::networkmgr::run(argc, argv);
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "dis_networkmgr: %s\n", error.what());
    return 1;
  }
}
