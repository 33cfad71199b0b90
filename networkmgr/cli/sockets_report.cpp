#include "networkmgr/cli/sockets_report.hpp"

#include <map>
#include <set>

#include "control/table.hpp"
#include "networkmgr/cli/output.hpp"
#include "networkmgr/cli/socket_programs.hpp"
#include "sisci/local/blocking_client.hpp"
#include "sisci/os/failure.hpp"
#include "supersockets/wire.hpp"

namespace porpoise::cli {
namespace {

namespace fs = std::filesystem;
using sockets::Reason;

struct SocketRow {
  std::optional<NodeId> node;  ///< Unknown for a program that has not met its broker.
  pid_t pid = 0;
  uid_t uid = 0;
  local::SocketStatus status;

  [[nodiscard]] Reason reason() const { return sockets::to_reason(status.reason); }
  [[nodiscard]] sockets::Role role() const { return sockets::Role{status.role}; }
  [[nodiscard]] std::string_view protocol() const {
    return role() == sockets::Role::stream ? "tcp" : "udp";
  }
  /// Empty for a connection, which has both.
  [[nodiscard]] std::string_view direction() const {
    return role() == sockets::Role::sender ? "out" : role() == sockets::Role::receiver ? "in" : "";
  }
};

struct SocketSurvey {
  std::map<NodeId, Result<local::SocketSummary>> nodes;
  std::vector<SocketRow> rows;
  KernelTables kernel_tables;
  std::map<pid_t, std::pair<NodeId, std::string>> programs;  ///< With the problem of their rules.
};

Result<local::SocketSummary> survey_broker(const fs::path& dir, NodeId node, SocketSurvey& survey) {
  auto client = TRY(local::BlockingClient::connect(dir, node));
  local::SocketSummary summary = TRY(client.ask(local::GetSockets{}));
  for (std::optional next = local::ListSockets{}; next;) {
    const local::SocketPage page = TRY(client.ask(*next));
    for (const local::SocketUser& program : page.programs) {
      survey.programs[program.pid] = {node, program.problem};
      for (const local::SocketStatus& status : program.sockets) {
        survey.rows.push_back({node, program.pid, program.uid, status});
      }
    }
    next = page.next;
  }
  return summary;
}

Result<SocketSurvey> survey_brokers(const fs::path& dir, std::optional<NodeId> only) {
  SocketSurvey survey;
  for (const NodeId node : only ? std::vector{*only} : TRY(local::list_nodes(dir))) {
    survey.nodes.emplace(node, survey_broker(dir, node, survey));
  }
  return survey;
}

/// Adds the program's connections that no broker has listed.
void add_unlisted(const SocketProgram& program, Reason reason, SocketSurvey& survey) {
  std::set<std::uint64_t> listed;
  for (const SocketRow& row : survey.rows) {
    listed.insert(row.status.inode);
  }
  const auto known = survey.programs.find(program.pid());
  const auto node =
      known != survey.programs.end() ? std::optional(known->second.first) : std::nullopt;
  for (const KernelConnection& connection : program.connections(survey.kernel_tables)) {
    if (!listed.contains(connection.inode)) {
      survey.rows.push_back({node,
                             program.pid(),
                             program.uid(),
                             {.inode = connection.inode,
                              .local = connection.route.local.text(),
                              .remote = connection.route.remote.text(),
                              .reason = static_cast<std::uint8_t>(reason)}});
    }
  }
}

Json to_json(const SocketRow& row) {
  const local::SocketStatus& status = row.status;
  Json json{{"node", row.node ? Json(number(*row.node)) : Json()},
            {"pid", row.pid},
            {"uid", row.uid},
            {"program", SocketProgram(row.pid).name()},
            {"protocol", row.protocol()},
            {"local", status.local},
            {"remote", status.remote},
            {"path", status.far ? "fabric" : row.protocol()},
            {"fabric_bytes_sent", status.sent},
            {"fabric_bytes_received", status.received}};
  if (status.is_on_interface) {
    json["fallback"] = "dis0";
  }
  if (!row.direction().empty()) {
    json["direction"] = row.direction();
  }
  if (status.far) {
    json.update(
        {{"peer_node", number(status.far->node)}, {"adapter", number(status.far->adapter)}});
  } else {
    json.update({{"reason", name(row.reason())}, {"explanation", explanation(row.reason())}});
  }
  return json;
}

Json counters_of(const local::SocketSummary& summary) {
  Json demotions = Json::object();
  for (std::size_t reason = 0; reason < summary.demotions.size(); ++reason) {
    if (summary.demotions[reason] != 0) {
      demotions[std::string(name(sockets::to_reason(reason)))] = summary.demotions[reason];
    }
  }
  return {{"fabric_bytes", summary.fabric_bytes},
          {"replayed_bytes", summary.replayed_bytes},
          {"accelerated", summary.leases},
          {"memory_bytes", summary.memory},
          {"promotions", summary.promotions},
          {"demotions", demotions},
          {"resets", summary.resets},
          {"datagrams", summary.datagrams},
          {"dropped_datagrams", summary.dropped_datagrams},
          {"resent_datagrams", summary.resent_datagrams},
          {"lost_datagrams", summary.lost_datagrams}};
}

local::SocketSummary totals_of(const SocketSurvey& survey) {
  local::SocketSummary sum;
  for (const auto& [node, answer] : survey.nodes) {
    const local::SocketSummary summary = answer.value_or(local::SocketSummary());
    using Summary = local::SocketSummary;
    for (const auto field :
         {&Summary::fabric_bytes, &Summary::replayed_bytes, &Summary::leases, &Summary::memory,
          &Summary::promotions, &Summary::resets, &Summary::datagrams, &Summary::dropped_datagrams,
          &Summary::resent_datagrams, &Summary::lost_datagrams}) {
      sum.*field += summary.*field;
    }
    sum.demotions.resize(std::max(sum.demotions.size(), summary.demotions.size()));
    std::ranges::transform(summary.demotions, sum.demotions, sum.demotions.begin(), std::plus());
  }
  return sum;
}

Json to_json(NodeId node, const Result<local::SocketSummary>& summary) {
  Json json{{"node", number(node)}, {"running", summary.has_value()}};
  json.update(summary ? Json{{"on", summary->on},
                             {"memory_budget_bytes", summary->budget},
                             {"spin_us", summary->spin_microseconds},
                             {"rules", summary->rules}}
                      : Json{{"error", summary.error().message()}});
  json.update(summary ? counters_of(*summary) : Json::object());
  return json;
}

void print_with_rows(Json json, const std::vector<SocketRow>& rows) {
  json["connections"] = Json::array();
  for (const SocketRow& row : rows) {
    json["connections"].push_back(to_json(row));
  }
  print_json(json);
}

std::string path_text(const SocketRow& row) {
  const std::optional<local::Far>& far = row.status.far;
  return (far ? fmt::format("fabric {} to node {}", number(far->adapter), number(far->node))
              : fmt::format("{} ({})", row.protocol(), name(row.reason()))) +
         (row.status.is_on_interface ? ", falls back on dis0" : "");
}

void print_rows(const std::vector<SocketRow>& rows) {
  control::Table table(
      {"NODE", "PID", "PROGRAM", "KIND", "LOCAL", "REMOTE", "SENT", "RECEIVED", "PATH"});
  std::set<Reason> reasons;
  for (const SocketRow& row : rows) {
    const local::SocketStatus& status = row.status;
    table.add({row.node ? std::to_string(number(*row.node)) : "-", std::to_string(row.pid),
               SocketProgram(row.pid).name(),
               row.direction().empty() ? "tcp" : fmt::format("udp {}", row.direction()),
               status.local, status.remote, size_text(status.sent), size_text(status.received),
               path_text(row)});
    reasons.insert(status.far ? Reason::none : row.reason());
  }
  table.print();
  reasons.erase(Reason::none);
  for (const Reason reason : reasons) {
    fmt::print("{}{}: {}\n", reason == *reasons.begin() ? "\n" : "", name(reason),
               explanation(reason));
  }
}

void print_nodes(const SocketSurvey& survey) {
  control::Table table(
      {"NODE", "SOCKETS", "ACCELERATED", "MEMORY", "FABRIC BYTES", "SPIN", "RULES"});
  for (const auto& [node, summary] : survey.nodes) {
    const std::string id = std::to_string(number(node));
    table.add(
        summary
            ? control::Table::Row{id, summary->on ? "on" : "off", std::to_string(summary->leases),
                                  size_text(summary->memory) + " of " + size_text(summary->budget),
                                  size_text(summary->fabric_bytes),
                                  fmt::format("{} us", summary->spin_microseconds), summary->rules}
            : control::Table::Row{id, "DOWN"});
  }
  table.print();
}

std::vector<std::string> findings_on(const SocketProgram& program, const fs::path& dir,
                                     const Result<SocketSurvey>& survey) {
  std::vector<std::string> findings = program.obstacles(dir);
  if (!survey) {
    findings.emplace_back(survey.error().message());
    return findings;
  }
  const auto known = survey->programs.find(program.pid());
  for (const auto& [node, summary] : survey->nodes) {
    if (known != survey->programs.end() && known->second.first != node) {
      continue;
    }
    if (!summary) {
      findings.emplace_back(summary.error().message());
    } else if (!summary->on) {
      findings.push_back(
          fmt::format("sockets are off on node {}; `porpoise sockets on` ends that", number(node)));
    }
  }
  if (known != survey->programs.end() && !known->second.second.empty()) {
    findings.push_back("in SSOCKS_RULES, " + known->second.second);
  }
  if (findings.empty() && known == survey->programs.end() && program.has_seccomp_filter()) {
    findings.emplace_back("it has a seccomp filter; if it installed that itself, it stays on TCP");
  }
  return findings;
}

}  // namespace

Result<int> report_sockets(std::optional<NodeId> node, bool as_json) {
  const fs::path dir = local::find_runtime_dir();
  SocketSurvey survey = TRY(survey_brokers(dir, node));
  for (const SocketProgram& program : SocketProgram::all_preloaded()) {
    if (survey.programs.contains(program.pid()) || (!node && program.uses_cluster(dir))) {
      add_unlisted(program, Reason::little_traffic, survey);
    }
  }
  if (as_json) {
    Json json{{"totals", counters_of(totals_of(survey))}, {"nodes", Json::array()}};
    for (const auto& [id, summary] : survey.nodes) {
      json["nodes"].push_back(to_json(id, summary));
    }
    print_with_rows(std::move(json), survey.rows);
  } else {
    print_nodes(survey);
    fmt::print("\n{}", survey.rows.empty() ? "No preloaded program has a connection.\n" : "");
    if (!survey.rows.empty()) {
      print_rows(survey.rows);
    }
  }
  int status = 0;
  for (const auto& [id, summary] : survey.nodes) {
    if (!summary) {
      fmt::print(stderr, "porpoise: {}\n", summary.error().message());
      status = 1;
    }
  }
  return status;
}

Result<int> explain_program(pid_t pid, bool as_json) {
  const SocketProgram program(pid);
  TRY(program.check_visible());
  const fs::path dir = local::find_runtime_dir();
  Result<SocketSurvey> survey = survey_brokers(dir, std::nullopt);
  const std::vector<std::string> findings = findings_on(program, dir, survey);
  SocketSurvey own = survey.value_or(SocketSurvey());
  std::erase_if(own.rows, [pid](const SocketRow& row) { return row.pid != pid; });
  if (findings.empty()) {
    add_unlisted(program, Reason::little_traffic, own);
  }
  const auto accelerated =
      std::ranges::count_if(own.rows, [](auto& row) { return !!row.status.far; });
  if (as_json) {
    print_with_rows({{"pid", pid},
                     {"program", program.name()},
                     {"preloaded", program.is_preloaded()},
                     {"accelerated", accelerated},
                     {"findings", findings}},
                    own.rows);
    return 0;
  }
  fmt::print("Process {} ({}) ", pid, program.name());
  if (findings.empty() || accelerated != 0) {
    fmt::print("is preloaded. Connections: {}, of which on the fabric: {}.\n", own.rows.size(),
               accelerated);
  } else {
    fmt::print("is not accelerated:\n");
  }
  for (const std::string& finding : findings) {
    fmt::print("- {}\n", finding);
  }
  if (!own.rows.empty()) {
    fmt::print("\n");
    print_rows(own.rows);
  }
  return 0;
}

}  // namespace porpoise::cli
