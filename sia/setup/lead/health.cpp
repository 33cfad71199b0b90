#include "sia/setup/lead/health.hpp"

#include "sia/setup/lead/interrupt.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::sia {
namespace {

constexpr std::chrono::milliseconds kLookPeriod{330};
constexpr unsigned kGoodLooks = 4;

Result<> show_test(Crew& crew, const Host& host, const Result<Verdict>& asked) {
  const Verdict verdict = TRY(blame(host, asked));
  crew.report.say(verdict.output + verdict.errors);
  if (!verdict.passed) {
    return fail(Errc::link_down, "{}: the all-pairs test failed; run `porpoise diag` there",
                host.name());
  }
  return {};
}

}  // namespace

bool Health::has_this_release(unsigned node) const {
  const auto found = nodes.find(node);
  return found != nodes.end() && (found->second.is_running || found->second.cannot_start) &&
         found->second.release == this_release();
}

Result<Health> health_seen_by(Host& watcher) {
  const Verdict verdict = TRY(blame(watcher, watcher.ask(Command{{"status", "--json"}})));
  const Json status = Json::parse(verdict.output, nullptr, false);
  if (!status.is_object() || !status.contains("state")) {
    return Health{.state = "UNKNOWN", .faults = {{"no_status", verdict.output + verdict.errors}}};
  }
  Health health{status.at("state"), status.value(Json::json_pointer("/fabrics/0/kind"), "")};
  for (const Json& node : status.at("nodes")) {
    health.nodes[node.at("node")] = {node.value("running", false),
                                     node.value("condition", "") == "faulty",
                                     node.value("version", "")};
  }
  for (const Json& finding : status.at("findings")) {
    if (finding.at("state") != "UP") {
      health.faults[fmt::format("{} {} {}", finding.value("cause", ""), finding.value("node", 0),
                                finding.value("peer", 0))] =
          fmt::format("{}; {}", finding.value("text", ""), finding.value("cure", ""));
    }
  }
  return health;
}

Result<Health> await_health(const Crew& crew, Host& watcher, const std::string& expectation,
                            const std::function<bool(const Health&)>& is_good) {
  const std::chrono::seconds patience(crew.options.patience_seconds);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (unsigned good_looks = 0;; is_interrupted(kLookPeriod)) {
    Health health = TRY(health_seen_by(watcher));
    good_looks = is_good(health) ? good_looks + 1 : 0;
    if (good_looks == kGoodLooks) {
      return health;
    }
    if (good_looks == 0 && std::chrono::steady_clock::now() > deadline) {
      std::string text =
          fmt::format("{} within {} s, but {}:", expectation, patience.count(), health.state);
      for (const auto& [cause, fault] : health.faults) {
        text += "\n    " + fault;
      }
      return fail(Errc::timed_out, "{}", text);
    }
  }
}

Result<> test_cluster(Crew& crew, Host& frontend) {
  crew.report.heading("Testing all pairs");
  return show_test(crew, frontend, frontend.ask(Command{{"test"}}));
}

Result<> test_alone(Crew& crew, Host& host) {
  crew.report.heading(fmt::format("Testing a private cluster on {}", host.name()));
  return show_test(crew, host, host.ask(TestAlone{}));
}

}  // namespace porpoise::sia
