#include "sia/setup/lead/options.hpp"

#include <CLI/CLI.hpp>

#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

constexpr int kUsageStatus = 2;

struct ModeFlag {
  Mode mode;
  const char* flag;
  const char* help;
  const char* takes;  ///< Beside the options that all modes take.
};

constexpr ModeFlag kModes[] = {
    {Mode::install_all, "--install-all", "Set up a cluster over ssh, or add hosts (the default)",
     "--nodes --frontend --prefix --fabric --fabrics --topology --eth-fallback --encapsulation "
     "--interfaces --access --modules --virtual-ntb "
     "--build-host --cmake-option --user --ssh-config --patience"},
    {Mode::install_node, "--install-node", "Install a node on this machine",
     "--prefix --files-only --config --access --modules --virtual-ntb --build-host --cmake-option "
     "--user --ssh-config --patience"},
    {Mode::install_frontend, "--install-frontend", "Install the network manager on this machine",
     "--nodes --frontend --prefix --fabric --fabrics --topology --eth-fallback --encapsulation "
     "--interfaces --access --cmake-option"},
    {Mode::upgrade, "--upgrade", "Upgrade host by host, and stop at the first that fails",
     "--nodes --frontend --prefix --files-only --access --modules --build-host --cmake-option "
     "--user --ssh-config --patience"},
    {Mode::uninstall, "--uninstall", "Remove Porpoise, but keep its configuration and keys",
     "--nodes --frontend --prefix --files-only --purge --user --ssh-config"},
    {Mode::build_packages, "--build-packages", "Write Debian packages, or RPMs, to this folder",
     "--cmake-option"},
    {Mode::get_tarball, "--get-tarball", "Write the sources to this folder", ""}};

constexpr const char* kFooter = R"(Examples:
  sh ARCHIVE --install-all --nodes alpha,beta,gamma
  sh ARCHIVE --install-node --prefix ~/porpoise       needs no root
  sh ARCHIVE --upgrade --frontend alpha               that host and all its nodes
  sh ARCHIVE --uninstall --purge                      this machine only

A run that fails leaves each host with its old installation or none. Run it again to finish.
The exit status is 0 for success, 1 for a failure and 2 for wrong usage.)";

/// The options that need parsing of their own.
struct Typed {
  control::Words nodes;
  std::string frontend;
  std::string build_host;
};

void declare_hosts(CLI::App& app, Options& options, Typed& typed) {
  app.option_defaults()->group("Hosts");
  app.add_option("--nodes", typed.nodes, "The nodes, in the order of their cables")
      ->option_text("[USER@]HOST,...");
  app.add_option("--frontend", typed.frontend,
                 "The network manager's host (default: the first node)")
      ->type_name("HOST");
  app.add_option("--build-host", typed.build_host,
                 "The machine that compiles (default: the first host of each kind)")
      ->type_name("HOST");
  app.add_option("--user", options.user, "Who to log in as: root, or a user who may use sudo")
      ->type_name("NAME");
  app.add_option("--ssh-config", options.ssh_config, "For ssh, in place of ~/.ssh/config")
      ->check(CLI::ExistingFile.description(""))
      ->type_name("FILE");
}

void add_choice(CLI::App& app, const char* name, std::string& value, const control::Words& choices,
                const char* help) {
  app.add_option(name, value, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case).description(""))
      ->type_name(join(choices, "|"));
}

void declare_installation(CLI::App& app, Options& options) {
  app.option_defaults()->group("What is installed");
  app.add_option("--prefix", options.prefix, "A folder of Porpoise's own (default: /opt/DIS)")
      ->type_name("DIR");
  app.add_flag("--files-only", options.is_files_only,
               "Nothing outside the prefix, as when you are not root");
  add_choice(app, "--modules", options.modules, {"auto", "always", "never"},
             "The kernel modules (default: on hosts that have an NTB card)");
  app.add_flag("--virtual-ntb", options.with_virtual_ntb,
               "The hosts are QEMU guests, and their ivshmem devices are NTBs");
  add_choice(app, "--access", options.access, {"all", "group"},
             "Who may use the fabric: all (the default), or the group porpoise");
  app.add_option("--config", options.node_folder, "This node's folder, from the frontend's nodes/")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  app.add_flag("--purge", options.purges, "Remove the configuration, keys, logs and group too");
  app.add_option("--cmake-option", options.cmake_options, "For the build, as --cmake-option=-DX=Y")
      ->allow_extra_args(false)
      ->option_text("OPTION");
}

void declare_cluster(CLI::App& app, Options& options) {
  app.option_defaults()->group("A new cluster");
  add_choice(app, "--fabric", options.fabric, {"ntb", "eth", "shm"},
             "ntb if there is a card, else shm on one host, else eth");
  app.add_option("--fabrics", options.fabrics, "How many independent fabrics (default: 1)")
      ->check(CLI::Range(1, 8).description(""))
      ->type_name("N");
  app.add_flag("--eth-fallback", options.eth_fallback, "Add an eth fabric after those");
  add_choice(app, "--encapsulation", options.encapsulation, {"raw", "udp"},
             "Whether eth may use raw frames (default: raw)");
  app.add_option("--interfaces", options.interfaces,
                 "Of the eth fabrics (default: the one that leads to the other hosts)")
      ->type_name("NAMES");
  add_choice(app, "--topology", options.topology, {"mesh", "chain", "ring"},
             "How the nodes are cabled (default: mesh)");
}

void declare_run(CLI::App& app, Options& options) {
  app.option_defaults()->group("The run");
  app.add_flag("--batch", options.is_batch, "Ask nothing");
  app.add_flag("--dry-run", options.is_dry_run, "Examine the hosts, and only show the plan");
  app.add_option("--log", options.log, "The log (default: porpoise-setup.log)")->type_name("FILE");
  app.add_option("--patience", options.patience_seconds,
                 "How long the cluster may take to be healthy (default: 90)")
      ->check(CLI::Range(1, 3600).description(""))
      ->type_name("SECONDS");
}

Result<Mode> chosen_mode(const CLI::App& app, bool is_batch) {
  const ModeFlag* chosen = nullptr;
  for (const ModeFlag& mode : kModes) {
    if (app.count(mode.flag) != 0 && std::exchange(chosen, &mode) != nullptr) {
      return fail(Errc::invalid_argument, "choose one mode, not {} as well", mode.flag);
    }
  }
  if (chosen == nullptr && is_batch) {
    return fail(Errc::invalid_argument, "choose a mode, such as --install-all");
  }
  const ModeFlag& mode = chosen != nullptr ? *chosen : kModes[0];
  const std::string allowed = fmt::format("{} {} --batch --dry-run --log ", mode.flag, mode.takes);
  for (const CLI::Option* option : app.parse_order()) {
    if (allowed.find(option->get_name() + " ") == std::string::npos) {
      return fail(Errc::invalid_argument, "{} does not go with {}", option->get_name(), mode.flag);
    }
  }
  return mode.mode;
}

Result<> finish(const CLI::App& app, const Typed& typed, Options& options) {
  options.mode = TRY(chosen_mode(app, options.is_batch));
  if (app.count("--nodes") != 0) {
    options.nodes = TRY(parse_addresses(join(typed.nodes, ",")));
  }
  if (app.count("--frontend") != 0) {
    options.frontend = TRY(parse_address(typed.frontend));
  }
  if (app.count("--build-host") != 0) {
    options.build_host = TRY(parse_address(typed.build_host));
  }
  if (app.count("--user") != 0 && !parse_address(options.user + "@host")) {
    return fail(Errc::invalid_argument, "'{}' is not a user's name", printable(options.user, 100));
  }
  if (app.count("--prefix") != 0) {
    options.prefix = TRY(parse_prefix(options.prefix, options.is_local()));
  }
  if (options.is_batch && options.mode == Mode::install_all && options.nodes.empty()) {
    return fail(Errc::invalid_argument, "--install-all needs the hosts, as --nodes alpha,beta");
  }
  if (options.is_files_only && options.prefix.empty()) {
    return fail(Errc::invalid_argument, "--files-only needs a --prefix");
  }
  options.is_files_only |= options.is_local() && options.mode != Mode::install_frontend &&
                           !options.prefix.empty() && ::geteuid() != 0;
  return {};
}

}  // namespace

tl::expected<Options, int> parse_options(int argc, char** argv) {
  CLI::App app(fmt::format("Installs Porpoise {} on a cluster, from its sources.", this_release()),
               fmt::format("sh porpoise-{}.sh", this_release()));
  app.get_formatter()->column_width(31);
  app.set_version_flag("--version", this_release());
  app.footer(kFooter);
  app.option_defaults()->group("Modes");
  for (const ModeFlag& mode : kModes) {
    app.add_flag(mode.flag)->description(mode.help);
  }
  Options options;
  Typed typed;
  declare_hosts(app, options, typed);
  declare_installation(app, options);
  declare_cluster(app, options);
  declare_run(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return tl::unexpected(app.exit(error) == 0 ? 0 : kUsageStatus);
  }
  if (const Result<> finished = finish(app, typed, options); !finished) {
    fmt::print(stderr, "{}\nRun with --help for more information.\n", finished.error().message());
    return tl::unexpected(kUsageStatus);
  }
  return options;
}

}  // namespace porpoise::sia
