#include "networkmgr/cli/survey.hpp"

#include <algorithm>
#include <set>

#include "sisci/local/blocking_client.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {
namespace {

namespace fs = std::filesystem;

// Someone is watching, and a manager that takes longer than this is worth reporting.
constexpr std::chrono::seconds kPatience{2};

NodeSurvey survey_node(const fs::path& dir, NodeId node) {
  auto client = local::BlockingClient::connect(dir, node);
  if (!client) {
    const bool never_started = client.error().code() == Errc::no_such_node;
    return {node, Failure(never_started ? local::manager_gone(node) : client.error())};
  }
  const auto manager = os::peer_credentials(client->descriptor());
  return {node, client->ask(local::GetStatus{}, kPatience), manager ? manager->pid : 0};
}

DistantNode probe_any_adapter(const fs::path& dir, const local::Status& from, NodeId node) {
  auto client = local::BlockingClient::connect(dir, from.node);
  if (!client) {
    return {node, Failure(client.error())};
  }
  DistantNode found{node, {}, true};
  for (std::size_t index = 0; index < from.adapters.size(); ++index) {
    const local::Far link{from.node, static_cast<AdapterNo>(index)};
    const auto probed = client->ask(local::Probe{{node, link.adapter}});
    if (probed) {
      return {node, {}};
    }
    // The first failure of an adapter that should have reached it.
    if (found.is_unlinked) {
      found = {node, Failure(probed.error()),
               std::string_view(probed.error().message()) ==
                   local::no_direct_link(link, node).message()};
    }
    if (probed.error().code() != Errc::link_down) {
      break;
    }
  }
  return found;
}

}  // namespace

std::vector<DistantNode> survey_distant_nodes(const fs::path& dir,
                                              const std::vector<NodeSurvey>& here) {
  const os::Deadline deadline = os::Clock::now() + local::kRequestTimeout;
  const Result<local::Status>& from = here.front().status;
  std::vector<DistantNode> nodes;
  for (const NodeId other : from ? from->elsewhere : std::vector<NodeId>()) {
    if (os::Clock::now() < deadline &&
        std::none_of(here.begin(), here.end(),
                     [&](const auto& each) { return each.id == other; })) {
      nodes.push_back(probe_any_adapter(dir, *from, other));
    }
  }
  return nodes;
}

Result<std::vector<NodeSurvey>> survey_nodes(const fs::path& dir) {
  const std::vector<NodeId> present = TRY(local::list_nodes(dir));
  std::set<NodeId> missing;
  std::vector<NodeSurvey> nodes;
  for (const NodeId node : present) {
    if (const auto& status = nodes.emplace_back(survey_node(dir, node)).status) {
      std::set_difference(status->nodes.begin(), status->nodes.end(), present.begin(),
                          present.end(), std::inserter(missing, missing.end()));
      for (const NodeId other : status->elsewhere) {
        missing.erase(other);
      }
    }
  }
  for (const NodeId node : missing) {
    const auto place = std::find_if(nodes.begin(), nodes.end(),
                                    [node](const NodeSurvey& each) { return each.id > node; });
    nodes.insert(place, survey_node(dir, node));
  }
  return nodes;
}

Result<> list_entries(const fs::path& dir, NodeId node, std::vector<ListedEntry>& entries) {
  auto client = TRY(local::BlockingClient::connect(dir, node));
  const std::size_t adapters = TRY(client.ask(local::GetStatus{}, kPatience)).adapters.size();
  for (local::ListEntries request;;) {
    const local::EntryPage page = TRY(client.ask(request, kPatience));
    if (page.entries.empty()) {
      return {};
    }
    for (const local::EntryStatus& status : page.entries) {
      ListedEntry& entry = entries.emplace_back(ListedEntry{node, status, {}});
      for (unsigned adapter = 0; adapter < adapters; ++adapter) {
        if ((status.exported & local::mask_of(static_cast<AdapterNo>(adapter))) != 0) {
          entry.exported.push_back(adapter);
        }
      }
    }
    request.after = page.entries.back().key;
  }
}

}  // namespace porpoise::cli
