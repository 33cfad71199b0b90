// The commands that make and change a cluster: config, node, certificates, backup and restore.
#include <array>
#include <climits>

#include "control/dates.hpp"
#include "control/files.hpp"
#include "control/table.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/manager_access.hpp"
#include "networkmgr/cli/output.hpp"
#include "networkmgr/config/config.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

using Text = std::shared_ptr<std::string>;

Text add_argument(CLI::App& command, const std::string& name, const std::string& help,
                  bool is_required) {
  auto value = std::make_shared<std::string>();
  command.add_option(name, *value, help)->required(is_required);
  return value;
}

Text add_dir_option(CLI::App& command) {
  auto dir = std::make_shared<std::string>(control::config_dir());
  command
      .add_option(
          "--config-dir", *dir,
          "The network manager's directory (default: PORPOISE_CONFIG_DIR, or /etc/porpoise)")
      ->type_name("DIR");
  return dir;
}

/// Where a local cluster that is running has its manager's directory.
std::filesystem::path local_manager_dir() {
  return local::find_runtime_dir() / local::kPeersDir / local::kLocalManagerDir;
}

std::filesystem::path running_manager_dir() {
  const bool is_local = !control::exists(control::config_dir() / networkmgr::kConfigFile) ||
                        std::getenv("PORPOISE_CONFIG_DIR") == nullptr;
  return is_local && control::exists(local_manager_dir()) ? local_manager_dir()
                                                          : control::config_dir();
}

void print_bundles(const Json& bundles) {
  if (bundles.empty()) {
    return;
  }
  if (plain(bundles[0].at("directory")).starts_with(local_manager_dir().native())) {
    return fmt::print("Start it with `porpoise local up`.\n");
  }
  control::Table table({"NODE", "HOST", "FOLDER"});
  for (const Json& bundle : bundles) {
    table.add({plain(bundle.at("node")), bundle.at("host"), bundle.at("directory")});
  }
  fmt::print(
      "\nCopy the files of a node's folder to /etc/porpoise on its host, and start dis_nodemgr "
      "there:\n{}",
      table.text());
}

std::string this_host() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

void add_init_command(CLI::App& config) {
  CLI::App& init =
      *config.add_subcommand("init", "Write a new cluster's configuration and certificates");
  const auto cluster = std::make_shared<networkmgr::NewCluster>();
  init.add_option("HOST", cluster->hosts,
                  "The nodes' names on Ethernet, in the order of their cables")
      ->required();
  init.add_option("--manager", cluster->manager,
                  "Where nodes reach the network manager (default: this host's name)")
      ->type_name("HOST[:PORT]");
  init.add_option("--name", cluster->name, "What to call the cluster")->type_name("TEXT");
  init.add_option("--fabric", cluster->fabric, "ntb, eth or shm (default: ntb)")
      ->transform(CLI::IsMember({"ntb", "eth", "shm"}, CLI::ignore_case));
  init.add_option("--fabrics", cluster->fabrics, "How many independent fabrics (default: 1)")
      ->check(CLI::Range(1U, unsigned{local::kMaxAdapters}));
  init.add_flag("--eth-fallback", cluster->eth_fallback, "Add an eth fabric after those");
  init.add_option("--encapsulation", cluster->encapsulation,
                  "eth: raw frames for programs that may send them, or udp for all (default: raw)")
      ->transform(CLI::IsMember({"raw", "udp"}, CLI::ignore_case));
  init.add_option("--interfaces", cluster->interfaces,
                  "eth: each fabric's interface (default: the one that leads to the other hosts)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("NAMES");
  init.add_option("--topology", cluster->topology, "mesh, chain or ring (default: mesh)")
      ->transform(CLI::IsMember({"mesh", "chain", "ring"}, CLI::ignore_case));
  const Text dir = add_dir_option(init);
  init.footer("Example:\n  porpoise config init --fabrics 2 alpha beta gamma");
  set_change_action(init, [cluster, dir]() -> Result<Json> {
    cluster->manager = cluster->manager.empty() ? this_host() : cluster->manager;
    const std::filesystem::path place = std::filesystem::absolute(*dir);
    Json change = TRY(TRY(admin_kit())->create(place, *cluster));
    change["changes"] = {fmt::format("wrote {}; start dis_networkmgr on {}",
                                     (place / networkmgr::kConfigFile).native(), cluster->manager)};
    return change;
  });
}

void add_check_command(CLI::App& config) {
  CLI::App& check = *config.add_subcommand("check", "Look for mistakes in a configuration");
  const Text given = add_argument(check, "FILE", "By default, the network manager's own", false);
  set_reporting_action(check, [given](bool as_json) -> Result<int> {
    const std::filesystem::path dir = running_manager_dir();
    const std::string file = given->empty() ? (dir / networkmgr::kConfigFile).native() : *given;
    const std::string text = TRY(control::read_file(file, networkmgr::kLargestConfig));
    const Json shape = TRY(TRY(admin_kit())->check(text, file));
    as_json ? print_json(shape)
            : fmt::print("{} is good: {} on {}.\n", file, counted(shape.at("nodes"), "node"),
                         counted(shape.at("fabrics"), "fabric"));
    return 0;
  });
}

void add_config_commands(CLI::App& app) {
  CLI::App& config = *app.add_subcommand("config", "Make, check and change the configuration");
  config.require_subcommand(1);
  add_init_command(config);
  add_check_command(config);

  CLI::App& apply =
      *config.add_subcommand("apply", "Put a configuration in force, with no restart");
  const Text file = add_argument(apply, "FILE", "By default, the network manager's own", false);
  apply.footer("If it has a mistake, the one in force stays.");
  set_change_action(apply, [file]() -> Result<Json> {
    if (file->empty()) {
      return ask_manager("ApplyConfig", Json::object());
    }
    const std::string text = TRY(control::read_file(*file, networkmgr::kLargestConfig));
    TRY(TRY(admin_kit())->check(text, *file));  // Bytes that are not UTF-8 could not be sent.
    return ask_manager("ApplyConfig", {{"text", text}, {"file", *file}});
  });

  set_reporting_action(*config.add_subcommand("show", "Print the configuration in force"),
                       [](bool as_json) -> Result<int> {
                         const Json shown = TRY(ask_manager("GetConfig", Json::object()));
                         as_json ? print_json(shown) : fmt::print("{}", plain(shown.at("text")));
                         return 0;
                       });
}

void add_node_commands(CLI::App& app) {
  CLI::App& node =
      *app.add_subcommand("node", "Add, remove or replace a node while the others run");
  node.require_subcommand(1);
  const char* const which = "Its id or its host";

  CLI::App& add = *node.add_subcommand("add", "Add a host, and make its certificate");
  const Text host = add_argument(add, "HOST", "Its name on Ethernet, or HOST:PORT", true);
  const Text id = add_argument(add, "--id", "Its NodeId (default: the lowest that is free)", false);
  const Text label = add_argument(add, "--label", "Any text, such as its place in the rack", false);
  set_change_action(add, [=] {
    return ask_manager("AddNode", {{"host", *host}, {"node", *id}, {"label", *label}});
  });

  CLI::App& remove = *node.add_subcommand("remove", "Take a node out, and revoke its certificate");
  const Text leaver = add_argument(remove, "NODE", which, true);
  set_change_action(remove, [=] { return ask_manager("RemoveNode", {{"node", *leaver}}); });

  CLI::App& replace = *node.add_subcommand(
      "replace", "Give a node's id to another host, and revoke the old certificate");
  const Text old = add_argument(replace, "NODE", which, true);
  const Text successor =
      add_argument(replace, "HOST", "The new one, if it has another name", false);
  set_change_action(replace, [=] {
    return ask_manager("ReplaceNode", {{"node", *old}, {"host", *successor}});
  });
}

Result<int> list_certificates(bool as_json) {
  const Json all = TRY(fresh_status(*TRY(find_manager()))).at("certificates");
  control::Table table({"CERTIFICATE", "ENDS"});
  for (const Json& each : all) {
    table.add({each.at("name"), control::date_text(each.at("expires"))});
  }
  if (as_json) {
    print_json({{"certificates", all}});
  } else {
    all.empty() ? fmt::print("A local cluster has no certificates.\n") : table.print();
  }
  return 0;
}

void add_certificate_commands(CLI::App& app) {
  CLI::App& certificates = *app.add_subcommand("certificates", "Show when the certificates end");
  certificates.require_subcommand(0, 1);
  CLI::App& renew = *certificates.add_subcommand("renew", "Renew them, and send the nodes theirs");
  const Text node = add_argument(renew, "--node", "Only this one's, by its id or its host", false);
  renew.footer("The network manager does this by itself 90 days before a certificate ends.");
  set_change_action(renew, [node] { return ask_manager("RenewCertificates", {{"node", *node}}); });
  set_reporting_action(certificates, list_certificates);
}

void add_backup_commands(CLI::App& app) {
  CLI::App& backup =
      *app.add_subcommand("backup", "Save the network manager's directory in a file");
  const Text to =
      add_argument(backup, "FILE", "It will hold the authority's key; keep it safe", true);
  const Text from = add_dir_option(backup);
  backup.footer("If PORPOISE_CONFIG_DIR names no cluster, a local one that runs comes first.");
  set_change_action(backup, [to, from, &backup]() -> Result<Json> {
    return TRY(admin_kit())
        ->back_up(backup.count("--config-dir") != 0 ? *from : running_manager_dir().native(),
                  std::filesystem::absolute(*to));
  });

  CLI::App& restore = *app.add_subcommand("restore", "Make that directory again from such a file");
  const Text file = add_argument(restore, "FILE", "From `porpoise backup`", true);
  const Text dir = add_dir_option(restore);
  const CLI::Option* force =
      restore.add_flag("--force")->description("Replace a cluster that is there, and keep a copy");
  restore.footer("Stop the network manager first. The nodes need not be touched.");
  set_change_action(restore, [=]() -> Result<Json> {
    return TRY(admin_kit())->restore(*file, std::filesystem::absolute(*dir), force->count() != 0);
  });
}

}  // namespace

void set_change_action(CLI::App& command, std::function<Result<Json>()> act) {
  set_reporting_action(command, [act = std::move(act)](bool as_json) -> Result<int> {
    const Json change = TRY(act());
    if (as_json) {
      print_json(change);
      return 0;
    }
    for (const std::string text : change.at("changes")) {
      fmt::print("{}\n", text.starts_with('/') ? text : sentence(text));
    }
    if (change.at("changes").empty()) {
      fmt::print("Nothing has changed.\n");
    }
    print_bundles(change.at("bundles"));
    return 0;
  });
}

void add_admin_commands(CLI::App& app) {
  add_config_commands(app);
  add_node_commands(app);
  add_certificate_commands(app);
  add_backup_commands(app);
}

}  // namespace porpoise::cli
