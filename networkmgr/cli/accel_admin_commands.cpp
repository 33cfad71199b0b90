// The `porpoise accel` commands that change the pool, through the network manager.
#include <thread>

#include "accel/format/manifest.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/manager_access.hpp"
#include "sisci/os/doorbell.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::cli {
namespace {

constexpr std::chrono::seconds kWorkerPatience{40};
constexpr std::chrono::seconds kTimeToLearn{3};

struct LoanOptions {
  std::string node;
  std::vector<unsigned> devices;

  [[nodiscard]] Json request() const { return {{"node", node}, {"devices", devices}}; }

  [[nodiscard]] bool names(const Json& status) const {
    return plain(status.at("node")) == node || status.at("host") == lower_case(node);
  }
};

std::shared_ptr<LoanOptions> add_loan_options(CLI::App& command) {
  auto options = std::make_shared<LoanOptions>();
  command.add_option("--node", options->node, "The node, by its id or its host")
      ->required()
      ->type_name("ID");
  command.add_option("--device", options->devices, "Only these of its devices (default: all)")
      ->delimiter(',')
      ->type_name("NUMBERS");
  return options;
}

/// Null if the node does not run.
Result<Json> status_of_lender(AdminClient& manager, const LoanOptions& options) {
  const Json nodes = TRY(fresh_status(manager)).at("nodes");
  const auto node = std::find_if(nodes.begin(), nodes.end(),
                                 [&](const Json& each) { return options.names(each); });
  return node != nodes.end() && node->at("running") == true ? *node : Json();
}

/// Those of `wanted` that a node does not offer.
std::vector<unsigned> missing_at(const Json& node, std::vector<unsigned> wanted) {
  for (const Json& device : node.contains("pool") ? node.at("pool").at("devices") : Json::array()) {
    std::erase(wanted, device.at("index").get<unsigned>());
  }
  return wanted;
}

/// Empty if the node's worker offers all that `options` asks for.
std::string lack_at(const Json& node, const LoanOptions& options) {
  if (std::string problem = node.at("pool").at("problem"); !problem.empty()) {
    return problem;
  }
  const std::vector<unsigned> missing = missing_at(node, options.devices);
  return !missing.empty()                        ? fmt::format("it has no device {}", missing[0])
         : node.at("pool").at("devices").empty() ? "it has no device"
                                                 : "";
}

/// The node's status, once its worker has the devices. Null if the node does not run.
Result<Json> await_worker(AdminClient& manager, const LoanOptions& options) {
  const os::Deadline start = os::Clock::now();
  std::string lack = "its worker has not reported; see the node's log";
  // A worker that was running may report again before it learns of the change, or end.
  for (os::Deadline deadline = start + kWorkerPatience; os::Clock::now() < deadline;
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    Json node = TRY(status_of_lender(manager, options));
    if (node.is_null() || (node.contains("pool") && (lack = lack_at(node, options)).empty())) {
      return node;
    }
    deadline = node.contains("pool") ? std::min(deadline, os::Clock::now() + kTimeToLearn)
                                     : start + kWorkerPatience;
  }
  return fail(Errc::no_device, "node {} cannot lend: {}", printable(options.node), lack);
}

/// What the node had lent `before` stays so.
void undo_loan(AdminClient& manager, LoanOptions options, const Json& before) {
  options.devices = missing_at(before, options.devices);
  if (!options.devices.empty() || !before.contains("pool")) {
    std::ignore = manager.call("WithdrawDevices", options.request(), kAdminPatience);
  }
}

Result<Json> lend(const LoanOptions& options) {
  const auto manager = TRY(find_manager());
  const Json before = TRY(status_of_lender(*manager, options));
  Json change = TRY(manager->call("LendDevices", options.request(), kAdminPatience));
  const Result<Json> node = await_worker(*manager, options);
  if (!node && !change.at("changes").empty()) {
    undo_loan(*manager, options, before);
  }
  if (TRY(node).is_null()) {
    change["changes"].push_back("the node does not run; it will offer them when it does");
    return change;
  }
  for (const Json& device : node->at("pool").at("devices")) {
    change["changes"].push_back(fmt::format("device {}:{} is {}", plain(node->at("node")),
                                            plain(device.at("index")), plain(device.at("name"))));
  }
  return change;
}

void add_loan_commands(CLI::App& accel) {
  CLI::App& begin = *accel.add_subcommand("lend", "Offer a node's OpenCL devices to the pool");
  set_change_action(begin, [options = add_loan_options(begin)] { return lend(*options); });

  CLI::App& end = *accel.add_subcommand("withdraw", "Take a node's devices out of the pool");
  end.footer("What runs there is finished. What waits goes to other devices.");
  set_change_action(end, [options = add_loan_options(end)] {
    return ask_manager("WithdrawDevices", options->request());
  });
}

void add_install_command(CLI::App& accel) {
  CLI::App& install = *accel.add_subcommand("install", "Install a package for the whole cluster");
  const auto given = std::make_shared<std::string>();
  install.add_option("PACKAGE", *given, "Its manifest, or the folder with its package.toml")
      ->required();
  set_change_action(install, [given]() -> Result<Json> {
    const std::filesystem::path path = *given;
    std::error_code ignored;
    return TRY(find_manager())
        ->install(is_directory(path, ignored) ? path / accel::kManifestFile : path);
  });
}

void add_uninstall_command(CLI::App& accel) {
  CLI::App& remove = *accel.add_subcommand("remove", "Remove a package");
  const auto request = std::make_shared<std::pair<std::string, std::string>>();
  remove.add_option("NAME", request->first, "Such as com.example.math")->required();
  remove.add_option("--version", request->second, "Only this version (default: all)")
      ->check([](const std::string& text) { return text.empty() ? "name a version" : ""; })
      ->type_name("VERSION");
  set_change_action(remove, [request] {
    return ask_manager("RemovePackage", {{"name", request->first}, {"version", request->second}});
  });
}

}  // namespace

void add_accel_admin_commands(CLI::App& accel) {
  add_loan_commands(accel);
  add_install_command(accel);
  add_uninstall_command(accel);
}

}  // namespace porpoise::cli
