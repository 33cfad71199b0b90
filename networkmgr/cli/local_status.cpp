#include "networkmgr/cli/local_status.hpp"

#include "networkmgr/cli/survey.hpp"
#include "networkmgr/watch/states.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

Json counts_json(const std::vector<local::NamedCount>& counts) {
  Json json = Json::object();
  for (const auto& [name, count] : counts) {
    json[name] = count;
  }
  return json;
}

Json adapter_json(std::size_t index, const local::AdapterStatus& adapter) {
  Json json{{"adapter", index},
            {"fabric", adapter.fabric},
            {"device", adapter.device},
            {"link_up", adapter.link_up},
            {"dma", adapter.dma_engine ? "engine" : "cpu"}};
  if (adapter.fabric == "eth") {
    json.update({{"interface", adapter.interface},
                 {"frames", counts_json(adapter.frames)},
                 {"drops", counts_json(adapter.drops)},
                 {"strangers", adapter.strangers}});
  }
  return json;
}

Json node_json(const NodeSurvey& node) {
  Json json{{"node", number(node.id)},
            {"condition", node.status ? "up" : "manager_down"},
            {"running", node.status.has_value()}};
  if (!node.status) {
    json["error"] = node.status.error().message();
    return json;
  }
  const local::Status& status = *node.status;
  json.update({{"pid", node.pid},
               {"version", status.release},
               {"programs", status.programs},
               {"segments", status.segments},
               {"memory_bytes", status.memory},
               {"memory_limit_bytes", status.memory_limit},
               {"user_quota_bytes", status.user_quota},
               {"adapters", Json::array()},
               {"users", Json::array()},
               {"refusals", Json::object()}});
  for (const local::AdapterStatus& adapter : status.adapters) {
    json["adapters"].push_back(adapter_json(json["adapters"].size(), adapter));
  }
  for (const local::UserStatus& user : status.users) {
    json["users"].push_back(
        {{"uid", user.uid}, {"memory_bytes", user.memory}, {"objects", user.objects}});
  }
  for (const local::RefusalCount& refusal : status.refusals) {
    json["refusals"][std::string(name(refusal.code))] = refusal.count;
  }
  return json;
}

void add_management_finding(const NodeSurvey& node, Json& status) {
  if (node.status && node.status->management && !node.status->management->problem.empty()) {
    add_finding(finding_from("REDUCED", "no_network_manager", node.status->management->problem),
                status);
  }
}

void add_local_findings(const NodeSurvey& node, Json& status) {
  const auto add = [&](const char* state, const char* cause, std::string_view problem) {
    Json finding = finding_from(state, cause, problem);
    finding["node"] = number(node.id);
    add_finding(std::move(finding), status);
  };
  if (!node.status) {
    return add("REDUCED", "dead_manager", node.status.error().message());
  }
  const auto& adapters = node.status->adapters;
  const bool is_cut_off =
      std::none_of(adapters.begin(), adapters.end(), [](const auto& each) { return each.link_up; });
  for (const local::AdapterStatus& adapter : adapters) {
    for (const std::string& problem : adapter.problems) {
      add(is_cut_off ? "FAILED" : "DEGRADED", adapter.enabled ? "dead_link" : "link_disabled",
          problem);
    }
  }
  add_management_finding(node, status);
}

void add_distant_node(const DistantNode& node, Json& status) {
  status["other_hosts"].push_back(
      {{"node", number(node.id)}, {"reachable", node.reachable.has_value()}});
  if (!node.reachable && !node.is_unlinked) {
    const bool lacks_link = node.reachable.error().code() == Errc::link_down;
    add_finding(
        finding_from(lacks_link ? "FAILED" : "REDUCED", lacks_link ? "cut_off" : "unreachable",
                     node.reachable.error().message()),
        status);
  }
}

auto severity(const Json& judged) {
  return std::find(networkmgr::kStateNames.begin(), networkmgr::kStateNames.end(),
                   plain(judged.at("state")));
}

}  // namespace

Json finding_from(std::string_view state, std::string_view cause, std::string_view problem) {
  const std::size_t cut = std::min(problem.find("; "), problem.size());
  return {{"state", state},
          {"cause", cause},
          {"text", problem.substr(0, cut)},
          {"cure", problem.substr(std::min(cut + 2, problem.size()))}};
}

void add_finding(Json finding, Json& status) {
  Json& findings = status["findings"];
  if (std::any_of(findings.begin(), findings.end(),
                  [&](const Json& each) { return each.at("text") == finding.at("text"); })) {
    return;
  }
  if (severity(finding) > severity(status)) {
    status["state"] = finding.at("state");
  }
  status["findings"].push_back(std::move(finding));
}

Json local_status() {
  Json status{{"state", "UP"},
              {"findings", Json::array()},
              {"nodes", Json::array()},
              {"other_hosts", Json::array()}};
  const std::filesystem::path dir = local::find_runtime_dir();
  const Result<std::vector<NodeSurvey>> nodes = survey_nodes(dir);
  if (!nodes) {
    add_finding(finding_from("FAILED", "no_cluster", nodes.error().message()), status);
    return status;
  }
  for (const NodeSurvey& node : *nodes) {
    status["nodes"].push_back(node_json(node));
    add_local_findings(node, status);
  }
  for (const DistantNode& node : survey_distant_nodes(dir, *nodes)) {
    add_distant_node(node, status);
  }
  return status;
}

Json management_findings() {
  Json status{{"state", "UP"}, {"findings", Json::array()}};
  for (const NodeSurvey& node :
       survey_nodes(local::find_runtime_dir()).value_or(std::vector<NodeSurvey>())) {
    add_management_finding(node, status);
  }
  return status["findings"];
}

}  // namespace porpoise::cli
