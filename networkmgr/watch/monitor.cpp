#include "networkmgr/watch/monitor.hpp"

#include "control/dates.hpp"
#include "networkmgr/watch/assessment.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr std::chrono::milliseconds kTickPeriod{250};
// News that comes within this time gets one look.
constexpr std::chrono::milliseconds kLookGrain{20};
constexpr std::chrono::seconds kStandstill{1};
constexpr std::chrono::seconds kReturnTime{5};
constexpr std::chrono::hours kRenewalPeriod{1};
constexpr std::int64_t kDay = 86'400;
constexpr std::int64_t kRenewalMargin = 90 * kDay;
constexpr std::int64_t kWarningMargin = 30 * kDay;

std::string summary_of(const proto::ClusterStatus& status) {
  constexpr int kMostTold = 3;
  std::string summary;
  int faults = 0;
  for (const proto::Finding& finding : status.findings()) {
    if (finding.state() != "UP" && finding.cause() != "joining" && ++faults <= kMostTold) {
      summary += (faults == 1 ? "" : "; ") + finding.text();
    }
  }
  return faults == 0          ? "all nodes and links work"
         : faults > kMostTold ? fmt::format("{}; and {} more", summary, faults - kMostTold)
                              : summary;
}

}  // namespace

Monitor::Monitor(os::EventLoop& loop, Registry& registry, Journal& journal)
    : loop_(loop),
      registry_(registry),
      journal_(journal),
      roster_(loop, registry, journal, [this](os::Clock::duration delay) { look_after(delay); }),
      script_(loop, journal),
      state_(journal.last_state()) {
  journal_.add("manager",
               fmt::format("the network manager has started, release {}", this_release()));
  await_returns();
  publish(registry_.first_change());
  tick();
}

void Monitor::await_returns() {
  quiet_until_ = os::Clock::now() + kReturnTime;
  roster_.start_over();
}

void Monitor::publish(const proto::Change& change) {
  for (const std::string& text : change.changes()) {
    journal_.add("change", text);
  }
  roster_.follow_registry();
}

void Monitor::note_frontage(std::string page_url, std::string problem) {
  page_url_ = std::move(page_url);
  frontage_problem_ = std::move(problem);
}

void Monitor::look_after(os::Clock::duration delay) {
  const os::Deadline now = os::Clock::now();
  const os::Deadline due = now + delay;
  if (const auto planned = looks_.lower_bound(due);
      planned == looks_.end() || planned->first > due + kLookGrain) {
    looks_[due + kLookGrain] = loop_.after(delay + kLookGrain, [this, key = due + kLookGrain] {
      looks_.erase(key);
      look();
    });
  }
}

void Monitor::tick() {
  look();
  last_tick_ = os::Clock::now();
  if (last_tick_ >= next_renewal_) {
    next_renewal_ = last_tick_ + kRenewalPeriod;
    renew_what_is_due();
  }
  tick_timer_ = loop_.after(kTickPeriod, [this] { tick(); });
}

void Monitor::renew_what_is_due() {
  if (registry_.plan().config().is_local()) {
    return;
  }
  const auto change = registry_.renew("", control::unix_seconds() + kRenewalMargin);
  if (!change) {
    journal_.add("fault", change.error().message(), "certificate_expiring");
  } else if (!change->changes().empty()) {
    publish(*change);
  }
}

Findings Monitor::own_findings(const Sightings& sightings,
                               proto::ClusterStatus& certificates) const {
  Findings findings;
  const auto add_certificate = [&](const std::string& name, std::int64_t expiry,
                                   std::optional<NodeId> node) {
    proto::CertificateStatus& entry = *certificates.add_certificates();
    entry.set_name(name);
    entry.set_expires(expiry);
    if (expiry < control::unix_seconds() + kWarningMargin) {
      findings.push_back(
          {State::up,
           "certificate_expiring",
           node,
           {},
           {},
           fmt::format("the certificate of {} ends on {}", name, control::date_text(expiry)),
           "run `porpoise certificates renew`, and see that the node can write to "
           "its directory"});
    }
  };
  for (const auto& [name, expiry] : registry_.expiries()) {
    add_certificate(name, expiry, {});
  }
  for (const auto& [node, sighting] : sightings) {
    // The one that it has, which may be older than the one that is waiting for it.
    const std::int64_t held = sighting.report.certificate_expires();
    if (const std::int64_t issued = registry_.record(node)->expires(); issued != 0) {
      add_certificate(control::role_of(node), held != 0 ? held : issued, node);
    }
  }
  if (const std::string& problem = registry_.problem(); !problem.empty()) {
    findings.push_back(
        {State::up,
         "bad_configuration",
         {},
         {},
         {},
         "the last good configuration stays in force: " + problem.substr(0, problem.find('\n')),
         "mend the file, and run `porpoise config apply`"});
  }
  for (const auto& [folder, problem] : registry_.shelf().problems()) {
    findings.push_back({.cause = "bad_package",
                        .text = fmt::format("{}/{} is passed over: {}", kPackagesDir, folder,
                                            problem.substr(0, problem.find('\n'))),
                        .cure = "install it again with `porpoise accel install`, or remove it"});
  }
  if (!frontage_problem_.empty()) {
    findings.push_back({State::up,
                        "cannot_listen",
                        {},
                        {},
                        {},
                        frontage_problem_,
                        "free the port, or change [manager], and run `porpoise config apply`"});
  }
  return findings;
}

proto::ClusterStatus Monitor::look() {
  if (const os::Deadline now = os::Clock::now(); now - last_tick_ > kTickPeriod + kStandstill) {
    roster_.forgive_all();
    last_tick_ = now;
    deaf_until_ = now + 2 * kStandstill;
  }
  Sightings sightings = roster_.sightings();
  proto::ClusterStatus extras;
  extras.set_page(page_url_);
  Findings findings = own_findings(sightings, extras);
  proto::ClusterStatus status = assess(registry_.plan(), registry_.state().generation(),
                                       std::move(sightings), std::move(findings));
  status.MergeFrom(extras);
  roster_.learn_from(status);
  if (status.state() == "UP" || os::Clock::now() >= std::max(quiet_until_, deaf_until_)) {
    quiet_until_ = {};
    record(status);
  }
  return status;
}

void Monitor::record(const proto::ClusterStatus& status) {
  const auto node_of = [](const proto::Finding& finding) {
    return finding.has_node() ? std::optional(finding.node()) : std::nullopt;
  };
  std::map<Identity, proto::Finding> present;
  bool is_passing = false;
  for (const proto::Finding& finding : status.findings()) {
    const Identity identity{finding.cause(), finding.has_node() ? finding.node() : -1L,
                            finding.has_adapter() ? finding.adapter() : -1L,
                            finding.has_peer() ? finding.peer() : -1L};
    if (finding.cause() == "joining") {
      is_passing = is_passing || &finding == &status.findings(0);
    } else if (present.emplace(identity, finding).second && recorded_.erase(identity) == 0) {
      journal_.add(finding.state() == "UP" ? "note" : "fault", finding.text(), finding.cause(),
                   node_of(finding));
    }
  }
  for (const auto& [identity, finding] : std::exchange(recorded_, std::move(present))) {
    journal_.add("cleared", "no longer so: " + finding.text(), finding.cause(), node_of(finding));
  }
  // A node that is joining is about to be up or faulty, and is worth no call in the night.
  if (!is_passing && status.state() != state_) {
    record_state(status);
  }
}

void Monitor::record_state(const proto::ClusterStatus& status) {
  const std::string before = std::exchange(state_, status.state());
  const std::string summary = summary_of(status);
  journal_.add("state", fmt::format("the cluster is {}: {}", state_, summary), state_);
  if (const std::string& program = registry_.plan().config().manager.on_change; !program.empty()) {
    script_.run({program, state_, before.empty() ? "UNKNOWN" : before, summary});
  }
}

}  // namespace porpoise::networkmgr
