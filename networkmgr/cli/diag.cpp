// `porpoise diag`, which is also dis_diag: everything that is wrong, each with its cure.
#include <sstream>

#include "control/files.hpp"
#include "control/pci/discovery.hpp"
#include "networkmgr/cli/cluster_view.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/local_status.hpp"
#include "networkmgr/cli/status_views.hpp"
#include "networkmgr/config/config.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

constexpr unsigned kCountersLevel = 9;

void check_cards(Json& status) {
  for (const auto& card : pci::discover().value_or(std::vector<pci::Card>())) {
    for (const std::string& problem : pci::problems_of(card)) {
      add_finding(finding_from("DEGRADED", "bad_card", problem), status);
    }
  }
}

/// Only those that this user may read.
Result<> check_files(Json& status) {
  const std::filesystem::path dir = control::config_dir();
  if (control::exists(dir / "node.json")) {
    for (Json& finding : status["findings"]) {
      if (finding.at("cause") == "no_cluster") {
        finding["cure"] = "start dis_nodemgr; if it runs, its log says why it cannot open the node";
      }
    }
    const Result<> checked = TRY(admin_kit())->check_node_files(dir);
    if (!checked && (::geteuid() == 0 || ::access(dir.c_str(), W_OK) == 0)) {
      add_finding(finding_from("REDUCED", "bad_certificate", checked.error().message()), status);
    }
  }
  const std::filesystem::path file = dir / networkmgr::kConfigFile;
  if (const auto text = control::read_file(file, networkmgr::kLargestConfig)) {
    const Result<Json> checked = TRY(admin_kit())->check(*text, file);
    std::istringstream mistakes(checked ? "" : checked.error().message());
    for (std::string mistake; std::getline(mistakes, mistake);) {
      add_finding(finding_from("UP", "bad_configuration", mistake), status);
    }
  }
  return {};
}

void print_diagnosis(const Json& status, unsigned level) {
  const bool has_manager = status.contains("links");
  if (level > 0) {
    fmt::print("{}\n", has_manager ? topology_text(status)
                                   : "Without the network manager, only this host was examined.\n");
  }
  if (level >= kCountersLevel && has_manager) {
    fmt::print("{}\n", counters_text(status));
  }
  std::size_t faults = 0;
  for (const Json& finding : status.at("findings")) {
    const bool is_fault = finding.at("state") != "UP";
    faults += is_fault ? 1 : 0;
    if (is_fault || level > 0) {
      const std::string cure = finding.at("cure");
      fmt::print("{}  {}\n{}\n", is_fault ? "FAULT" : "NOTE ", plain(finding.at("text")),
                 cure.empty() ? "" : fmt::format("Cure:  {}\n", cure));
    }
  }
  fmt::print("Verdict: {}, with {} and {}.\n", plain(status.at("state")), counted(faults, "fault"),
             counted(status.at("findings").size() - faults, "note"));
}

Result<int> diagnose(unsigned level, bool as_json) {
  Json status = ClusterView().look(Detail::full);
  TRY(check_files(status));
  if (!status.contains("links")) {
    check_cards(status);
  } else if (status.at("state") != "UP") {
    // The manager sees that a node is missing, but only the node knows why.
    for (const Json& finding : management_findings()) {
      add_finding(finding, status);
    }
  }
  sum_up(status);
  if (as_json) {
    print_json({{"state", status.at("state")},
                {"healthy", status.at("healthy")},
                {"whole_cluster", status.contains("links")},
                {"findings", status.at("findings")}});
  } else {
    print_diagnosis(status, level);
  }
  return status.at("healthy") ? 0 : 1;
}

}  // namespace

void declare_diag(CLI::App& diag) {
  diag.description("Say what is wrong, and how to cure it");
  const auto level = std::make_shared<unsigned>(1);
  diag.add_option("-V,--verbosity", *level,
                  "0 for faults only, 9 for the counters too (default: 1)")
      ->type_name("LEVEL");
  diag.footer(
      "It examines the whole cluster if it can ask the network manager, and otherwise this host.\n"
      "The exit status is 1 if there is a fault.");
  set_reporting_action(diag, [level](bool as_json) { return diagnose(*level, as_json); });
}

}  // namespace porpoise::cli
