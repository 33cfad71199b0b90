#include "networkmgr/cli/segments_report.hpp"

#include <algorithm>

#include "control/table.hpp"
#include "networkmgr/cli/output.hpp"
#include "networkmgr/cli/survey.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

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

control::Table::Row to_row(const ListedEntry& entry) {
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

}  // namespace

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
  Json segments = Json::array();
  control::Table table({"NODE", "KIND", "ID", "SIZE", "OWNER", "MODE", "EXPORTED", "CONNECTIONS"});
  for (const ListedEntry& entry : entries) {
    as_json ? segments.push_back(to_json(entry)) : table.add(to_row(entry));
  }
  as_json ? print_json({{"segments", segments}}) : table.print();
  return exit_status;
}

}  // namespace porpoise::cli
