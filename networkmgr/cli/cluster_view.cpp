#include "networkmgr/cli/cluster_view.hpp"

#include "networkmgr/cli/local_status.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {

Json ClusterView::look(Detail detail) {
  const auto ask = [&]() -> Result<Json> {
    if (!manager_) {
      manager_ = TRY(find_manager());
    }
    return fresh_status(*manager_, detail);
  };
  Result<Json> answer = ask();
  Json status = answer ? std::move(*answer) : local_status();
  if (!answer && answer.error().code() != Errc::not_found) {
    manager_.reset();
    if (status.at("nodes").empty()) {
      status.update({{"state", "UP"}, {"findings", Json::array()}});  // An admin's own machine.
    }
    add_finding(finding_from("REDUCED", "no_network_manager", answer.error().message()), status);
  }
  status["runtime_dir"] = local::find_runtime_dir().native();
  sum_up(status);
  return status;
}

void sum_up(Json& status) {
  Json problems = Json::array();
  for (const Json& finding : status.at("findings")) {
    const std::string cure = finding.at("cure");
    problems.push_back(plain(finding.at("text")) + (cure.empty() ? "" : "; " + cure));
  }
  status["healthy"] = status.at("state") == "UP";
  status["problems"] = std::move(problems);
}

}  // namespace porpoise::cli
