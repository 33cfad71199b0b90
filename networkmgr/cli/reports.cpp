#include "networkmgr/cli/reports.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "networkmgr/cli/survey.hpp"
#include "networkmgr/cli/table.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

using Json = nlohmann::ordered_json;

void print(const Json& json) {
  // A path need not be UTF-8.
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

Json to_json(const NodeSurvey& node) {
  Json json{{"node", number(node.id)}, {"running", node.status.has_value()}};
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
               {"memory_limit", status.memory_limit},
               {"user_quota", status.user_quota},
               {"adapters", Json::array()},
               {"users", Json::array()},
               {"refusals", Json::object()}});
  for (const local::AdapterStatus& adapter : status.adapters) {
    json["adapters"].push_back({{"adapter", json["adapters"].size()},
                                {"fabric", adapter.fabric},
                                {"device", adapter.device},
                                {"link_up", adapter.link_up},
                                {"dma", adapter.dma_engine ? "engine" : "cpu"}});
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

Table::Row to_row(const NodeSurvey& node) {
  const std::string id = std::to_string(number(node.id));
  if (!node.status) {
    return {id, "DOWN"};
  }
  const local::Status& status = *node.status;
  std::string links;
  for (std::size_t index = 0; const local::AdapterStatus& adapter : status.adapters) {
    links += fmt::format("{}{}: {} {}", index == 0 ? "" : ", ", index, adapter.fabric,
                         adapter.link_up ? "up" : "DOWN");
    ++index;
  }
  return {id,
          "running",
          std::to_string(node.pid),
          links,
          std::to_string(status.programs),
          std::to_string(status.segments),
          fmt::format("{} of {}", size_text(status.memory), size_text(status.memory_limit))};
}

Json to_json(const DistantNode& node) {
  return {{"node", number(node.id)}, {"reachable", node.reachable.has_value()}};
}

Table::Row to_row(const DistantNode& node) {
  return {std::to_string(number(node.id)), node.reachable ? "on another host" : "UNREACHABLE"};
}

/// Each with its cure.
std::vector<std::string> problems_of(const std::vector<NodeSurvey>& nodes,
                                     const std::vector<DistantNode>& distant) {
  std::vector<std::string> problems;
  for (const NodeSurvey& node : nodes) {
    if (!node.status) {
      problems.emplace_back(node.status.error().message());
      continue;
    }
    for (const local::AdapterStatus& adapter : node.status->adapters) {
      problems.insert(problems.end(), adapter.problems.begin(), adapter.problems.end());
    }
  }
  for (const DistantNode& node : distant) {
    if (!node.reachable && std::ranges::count(problems, node.reachable.error().message()) == 0) {
      problems.emplace_back(node.reachable.error().message());
    }
  }
  return problems;
}

std::string mode_text(const Permissions& permissions) {
  std::string text;
  for (const Access access : {permissions.owner, permissions.group, permissions.others}) {
    text += access == Access::read_write ? "rw" : access == Access::read ? "r-" : "--";
  }
  return text;
}

Json to_json(const ListedEntry& entry) {
  const local::EntryStatus& status = entry.status;
  return {{"node", number(entry.node)},
          {"kind", name(status.key.kind)},
          {"id", status.key.id},
          {"size", status.size},
          {"uid", status.uid},
          {"gid", status.permissions.group_id.value_or(0)},
          {"mode", mode_text(status.permissions)},
          {"exported", entry.exported},
          {"connections", status.connections}};
}

Table::Row to_row(const ListedEntry& entry) {
  const local::EntryStatus& status = entry.status;
  std::string exported;
  for (const unsigned adapter : entry.exported) {
    exported += fmt::format("{}{}", exported.empty() ? "" : ",", adapter);
  }
  return {std::to_string(number(entry.node)),
          std::string(name(status.key.kind)),
          std::to_string(status.key.id),
          status.size != 0 ? size_text(status.size) : "-",
          fmt::format("{}:{}", status.uid, status.permissions.group_id.value_or(0)),
          mode_text(status.permissions),
          exported.empty() ? "no" : exported,
          status.key.kind == local::Kind::port ? "-" : std::to_string(status.connections)};
}

template <class Item>
Json to_json(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const Item& item : items) {
    array.push_back(to_json(item));
  }
  return array;
}

template <class... Items>
void print_table(Table::Row heads, const Items&... lists) {
  Table table(std::move(heads));
  (std::ranges::for_each(lists, [&](const auto& item) { table.add(to_row(item)); }), ...);
  table.print();
}

}  // namespace

Result<int> report_status(bool as_json) {
  const std::filesystem::path dir = local::find_runtime_dir();
  const Result<std::vector<NodeSurvey>> nodes = survey_nodes(dir);
  if (!nodes) {
    if (as_json) {
      print({{"healthy", false},
             {"runtime_dir", dir.native()},
             {"nodes", Json::array()},
             {"problems", Json::array({nodes.error().message()})}});
    }
    return Failure(nodes.error());
  }
  const std::vector<DistantNode> distant = survey_distant_nodes(dir, nodes->front());
  const std::vector<std::string> problems = problems_of(*nodes, distant);
  if (as_json) {
    print({{"healthy", problems.empty()},
           {"runtime_dir", dir.native()},
           {"nodes", to_json(*nodes)},
           {"other_hosts", to_json(distant)},
           {"problems", problems}});
  } else {
    print_table({"NODE", "MANAGER", "PID", "LINKS", "PROGRAMS", "SEGMENTS", "MEMORY"}, *nodes,
                distant);
    fmt::print("\nThe cluster in {} is {}\n", dir.native(),
               problems.empty() ? "healthy." : "not healthy:");
    for (const std::string& problem : problems) {
      fmt::print("- {}\n", problem);
    }
  }
  return problems.empty() ? 0 : 1;
}

Result<int> report_segments(std::optional<NodeId> node, bool everything, bool as_json) {
  const std::filesystem::path dir = local::find_runtime_dir();
  std::vector<ListedEntry> entries;
  int exit_status = 0;
  for (const NodeId each : node ? std::vector{*node} : TRY(local::list_nodes(dir))) {
    if (const Result<> listed = list_entries(dir, each, entries); !listed) {
      fmt::print(stderr, "porpoise: {}\n", listed.error().message());
      exit_status = 1;
    }
  }
  std::erase_if(entries, [everything](const ListedEntry& entry) {
    const local::Kind kind = entry.status.key.kind;
    return !everything && kind != local::Kind::segment && kind != local::Kind::group;
  });
  if (as_json) {
    print({{"segments", to_json(entries)}});
  } else {
    print_table({"NODE", "KIND", "ID", "SIZE", "OWNER", "MODE", "EXPORTED", "CONNECTIONS"},
                entries);
  }
  return exit_status;
}

}  // namespace porpoise::cli
