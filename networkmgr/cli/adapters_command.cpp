// `porpoise adapters`: shows this host's NTB cards, with or without a node manager.

#include "control/pci/discovery.hpp"
#include "control/pci/driver_state.hpp"
#include "control/table.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/output.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

namespace pci = pci;
struct CardReport {
  pci::Card card;
  std::vector<pci::PeerLink> links;
};

struct HostReport {
  std::vector<CardReport> cards{};
  std::optional<pci::Pool> pool{};
  std::vector<std::string> problems{};
};

// A link that is merely down is no fault: a switch has ports with no host behind them.
void add_link_problems(const CardReport& report, std::vector<std::string>& problems) {
  for (const pci::PeerLink& link : report.links) {
    if (!link.problem.empty() || link.state == "refused" || link.state == "unknown") {
      problems.push_back(fmt::format("{}, link {}.{} ({}): {}", report.card.address, link.adapter,
                                     link.peer, link.state,
                                     link.problem.empty() ? "see `dmesg` for why" : link.problem));
    }
  }
}

Result<HostReport> survey_host(const std::filesystem::path& sysfs) {
  const std::vector<pci::Card> cards = TRY(pci::discover(sysfs));
  HostReport host{.pool = pci::read_pool(sysfs)};
  for (const pci::Card& card : cards) {
    host.cards.push_back({card, pci::read_peer_links(card.address, sysfs)});
    std::ranges::copy(pci::problems_of(card), std::back_inserter(host.problems));
    add_link_problems(host.cards.back(), host.problems);
  }
  return host;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json rate_json(pci::LinkRate rate) {
  return {{"gigatransfers", rate.gigatransfers}, {"lanes", rate.lanes}};
}

Json link_json(const pci::PeerLink& link) {
  return {{"adapter", link.adapter},
          {"peer", link.peer},
          {"state", link.state},
          {"problem", or_null(link.problem)},
          {"peer_node", or_null(link.peer_node)},
          {"window_bytes", or_null(link.window_bytes)},
          {"dma_engine", or_null(link.dma_engine)},
          {"counters", link.counters}};
}

Json card_json(const CardReport& report) {
  const pci::Card& card = report.card;
  Json json = {{"address", card.address},
               {"family", card.chip.family},
               {"name", card.chip.name},
               {"emulated", card.chip.emulated},
               {"vendor_id", fmt::format("{:04x}", card.vendor_id)},
               {"device_id", fmt::format("{:04x}", card.device_id)},
               {"numa_node", or_null(card.numa_node)},
               {"bar_bytes", card.bar_sizes},
               {"pcie_link", nullptr},
               {"pcie_errors", nullptr},
               {"hardware_driver", or_null(card.hardware_driver)},
               {"client_driver", or_null(card.client_driver)},
               {"links", Json::array()}};
  if (card.link) {
    json["pcie_link"] = {{"trained", rate_json(card.link->trained)},
                         {"capable", rate_json(card.link->capable)}};
  }
  if (card.errors) {
    json["pcie_errors"] = {{"correctable", card.errors->correctable},
                           {"non_fatal", card.errors->non_fatal},
                           {"fatal", card.errors->fatal}};
  }
  for (const pci::PeerLink& link : report.links) {
    json["links"].push_back(link_json(link));
  }
  return json;
}

void print_host_json(const HostReport& host) {
  Json json = {{"healthy", host.problems.empty()},
               {"cards", Json::array()},
               {"pool", nullptr},
               {"problems", host.problems}};
  for (const CardReport& report : host.cards) {
    json["cards"].push_back(card_json(report));
  }
  if (host.pool) {
    json["pool"] = {{"bytes", or_null(host.pool->bytes)},
                    {"used_bytes", or_null(host.pool->used_bytes)},
                    {"source", or_null(host.pool->source)},
                    {"advice", or_null(host.pool->advice)}};
  }
  // A file's name need not be UTF-8.
  print_json(json);
}

std::string bytes_cell(std::optional<std::uint64_t> bytes) {
  return bytes ? size_text(*bytes) : "?";
}

void print_card(const pci::Card& card) {
  const auto line = [](const char* label, const std::string& value) {
    fmt::print("  {:<17}{}\n", label, value.empty() ? "none" : value);
  };
  fmt::print("{}  {} {} [{:04x}:{:04x}]\n", card.address, card.chip.family, card.chip.name,
             card.vendor_id, card.device_id);
  line("Hardware driver", card.hardware_driver);
  line("NTB client", card.client_driver);
  line("Memory", pci::bars_text(card.bar_sizes));
  if (card.numa_node) {
    line("NUMA node", std::to_string(*card.numa_node));
  }
  if (card.link) {
    line("PCIe link", fmt::format("{}, capable of {}", rate_text(card.link->trained),
                                  rate_text(card.link->capable)));
  }
  if (card.errors) {
    line("PCIe errors",
         fmt::format("{} correctable, {} non-fatal, {} fatal", card.errors->correctable,
                     card.errors->non_fatal, card.errors->fatal));
  }
}

void print_peer_links(const std::vector<pci::PeerLink>& links) {
  control::Table table{{"  LINK", "STATE", "NODE", "WINDOW", "DMA"}};
  for (const pci::PeerLink& link : links) {
    table.add({fmt::format("  {}.{}", link.adapter, link.peer), link.state,
               link.peer_node ? std::to_string(*link.peer_node) : "?",
               bytes_cell(link.window_bytes),
               link.dma_engine.empty() ? "CPU" : "engine " + link.dma_engine});
  }
  if (!links.empty()) {
    table.print();
  }
}

void print_pool(const pci::Pool& pool) {
  fmt::print("Exportable memory: {} of {} in use{}.\n", bytes_cell(pool.used_bytes),
             bytes_cell(pool.bytes), pool.source.empty() ? "" : " (" + pool.source + ")");
  if (!pool.advice.empty()) {
    fmt::print("Note: {}\n", pool.advice);
  }
}

void print_host(const HostReport& host) {
  for (const CardReport& report : host.cards) {
    print_card(report.card);
    print_peer_links(report.links);
    fmt::print("\n");
  }
  if (host.pool) {
    print_pool(*host.pool);
  }
  if (host.cards.empty()) {
    fmt::print("This host has no NTB card. The shm fabric needs none: try `porpoise demo`.\n");
    return;
  }
  fmt::print("{}\n", host.problems.empty() ? "No problems found." : "Problems:");
  for (const std::string& problem : host.problems) {
    fmt::print("- {}\n", problem);
  }
}

}  // namespace

void add_adapters_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("adapters", "Show this host's NTB cards");
  const CLI::Option* json =
      command.add_flag("--json")->description("Print JSON, with each link's counters");
  const auto sysfs = std::make_shared<std::string>("/sys");
  command.add_option("--sysfs", *sysfs)->group("");  // Hidden: for tests.
  command.footer("It needs no node manager. The exit status is 1 if a card has a problem.");
  set_action(command, [json, sysfs]() -> Result<int> {
    const HostReport host = TRY(survey_host(*sysfs));
    (json->count() != 0 ? print_host_json : print_host)(host);
    return host.problems.empty() ? 0 : 1;
  });
}

}  // namespace porpoise::cli
