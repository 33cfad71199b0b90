// `porpoise modules`, which the service dis_sisci runs.
#include "control/pci/modules.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/output.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

Result<int> load_modules() {
  const std::vector<pci::Chip> chips = pci::present_chips();
  if (chips.empty()) {
    fmt::print("This host has no NTB card, so it needs no modules.\n");
    return 0;
  }
  if (const Result<> loaded = pci::load_drivers(chips); !loaded) {
    return fail(loaded.error().code(), "{}{}", loaded.error().message(),
                loaded.error().code() == Errc::refused
                    ? "; enrol the key with `mokutil --import /var/lib/dkms/mok.pub`, and reboot"
                    : "");
  }
  fmt::print("Loaded the drivers for {}.\n", counted(chips.size(), "NTB card"));
  return 0;
}

}  // namespace

void add_modules_command(CLI::App& app) {
  CLI::App& modules = *app.add_subcommand("modules", "Load or unload the kernel modules");
  modules.require_subcommand(1);
  modules.footer("It needs root. The service dis_sisci does this at boot.");
  set_action(*modules.add_subcommand("load", "Load the NTB cards' drivers, and porpoise_ntb"),
             load_modules);
  set_action(*modules.add_subcommand("unload", "Unload porpoise_ntb, unless it is in use"),
             [] { return pci::unload_module(pci::kClientDriver).map([] { return 0; }); });
}

}  // namespace porpoise::cli
