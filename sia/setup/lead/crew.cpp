#include "sia/setup/lead/crew.hpp"

#include "control/table.hpp"
#include "sia/setup/lead/questions.hpp"

namespace porpoise::sia {
namespace {

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

std::string roles_of(const Record& record) {
  Words roles;
  if (record.is_frontend) {
    roles.emplace_back("frontend");
  }
  if (record.is_node) {
    roles.emplace_back("node");
  }
  if (record.has_modules) {
    roles.emplace_back("modules");
  }
  return roles.empty() && !record.release.empty() ? "files" : join(roles, ", ");
}

}  // namespace

std::string names_of(const Hosts& hosts) {
  Words names;
  for (const Host* host : hosts) {
    names.push_back(host->name());
  }
  return join(names, ", ");
}

Hosts those_of(Hosts hosts, const std::function<bool(const Host&)>& fits) {
  std::erase_if(hosts, [&](const Host* host) { return !fits(*host); });
  return hosts;
}

Host* Crew::host_at(const Address& address) {
  const auto found = std::find_if(hosts_.begin(), hosts_.end(), [&](const Host& host) {
    return host.address().host == address.host;
  });
  return found != hosts_.end() ? &*found : &hosts_.emplace_back(address, report);
}

Hosts Crew::targets() const {
  Hosts all = those_of(nodes_, [&](const Host& host) { return &host != frontend_; });
  if (frontend_ != nullptr) {
    all.insert(all.begin(), frontend_);
  }
  return all;
}

Result<> Crew::check_distinct() const {
  std::map<std::string, const Host*> seen;
  for (const Host& host : hosts_) {
    if (const Host* other = seen.emplace(host.identity(), &host).first->second; other != &host) {
      return fail(Errc::invalid_argument, "{} and {} are one host; call it by one name",
                  other->name(), host.name());
    }
  }
  return {};
}

Result<> Crew::survey_newcomers() {
  Hosts newcomers;
  for (Host& host : hosts_) {
    if (!host.is_connected()) {
      newcomers.push_back(&host);
    }
  }
  const auto connect = [&](Host& host) { return host.connect(doorman_); };
  TRY(on_each(newcomers, connect,
              {.at_once = doorman_.has_terminal() ? 1U : 64U, .goes_on = true}));
  TRY(check_distinct());
  Survey survey{payload.checksum, options.prefix, !options.is_files_only};
  survey.is_system &= options.mode != Mode::build_packages;
  if (options.mode == Mode::install_all) {
    for (const Host* host : targets()) {
      survey.names.push_back(host->name());
    }
  }
  return on_each(newcomers, [&](Host& host) -> Result<> {
    host.facts = TRY(host.ask(survey));
    host.node_id = host.facts.membership.node;
    return {};
  });
}

void Crew::add_members_of_frontend() {
  for (const Member& member : frontend_->facts.membership.members) {
    // Without the node manager's port.
    const std::size_t end =
        member.host.starts_with('[') ? member.host.find(']') + 1 : member.host.find(':');
    if (Result<Address> address = parse_address(member.host.substr(0, end))) {
      address->user = frontend_->address().user;
      nodes_.push_back(host_at(*address));
    }
  }
}

Result<> Crew::settle_roles() {
  const Hosts managers = those_of(nodes_, [&](const Host& host) {
    return options.mode == Mode::install_all ? host.facts.membership.has_cluster
                                             : host.facts.installed.is_frontend;
  });
  if (frontend_ == nullptr && options.mode != Mode::install_node && !managers.empty()) {
    frontend_ = managers.front();
  }
  if (frontend_ == nullptr && options.mode == Mode::install_all) {
    frontend_ = nodes_.front();
  }
  const bool installs = options.mode <= Mode::install_frontend;
  for (Host* host : targets()) {
    const bool is_listed = std::find(nodes_.begin(), nodes_.end(), host) != nodes_.end();
    host->is_node = host->facts.installed.is_node || (installs && is_listed);
    host->is_frontend = host->facts.installed.is_frontend || (installs && host == frontend_);
  }
  return on_each(targets(),
                 [&](Host& host) -> Result<> {
                   if (host.facts.obstacle.empty() || options.mode == Mode::build_packages) {
                     return {};
                   }
                   return fail(Errc::invalid_state, "{}", host.facts.obstacle);
                 },
                 {.goes_on = true});
}

Result<> Crew::assemble() {
  report.heading(options.is_local() ? "Examining this machine" : "Examining the hosts");
  if (options.mode == Mode::install_frontend) {
    frontend_ = host_at({});
  } else if (options.is_local()) {
    nodes_ = {host_at({})};
  } else {
    for (const Address& address : options.nodes) {
      nodes_.push_back(host_at(address));
    }
    frontend_ = options.frontend ? host_at(*options.frontend) : nullptr;
  }
  build_host_ = options.build_host ? host_at(*options.build_host) : nullptr;
  TRY(survey_newcomers());
  if (nodes_.empty() && !options.is_local()) {
    add_members_of_frontend();
    TRY(survey_newcomers());
  }
  show_survey();
  return settle_roles();
}

void Crew::show_survey() {
  control::Table table({"HOST", "SYSTEM", "KERNEL", "NTB CARDS", "INSTALLED"});
  for (const Host& host : hosts_) {
    const Facts& facts = host.facts;
    const bool is_unfinished = facts.has_record && !facts.installed.is_complete;
    table.add({host.name(), facts.system, join(facts.kernels, ", then "),
               or_dash(join(facts.cards, ", ")),
               is_unfinished ? "unfinished" : or_dash(facts.installed.release)});
  }
  report.say(table.text());
}

Result<bool> Crew::agree_on(const Words& plan, bool is_destructive) {
  report.heading("The plan");
  for (const std::string& step : plan) {
    report.say("- " + step);
  }
  report.print_notes();
  if (options.is_dry_run) {
    report.say("This was a dry run: nothing was changed.");
    return false;
  }
  if (!options.is_batch) {
    TRY(confirm(is_destructive));
  }
  return has_begun_ = true;
}

Result<> Crew::commit(Host& host) {
  host.facts.installed = TRY(host.ask(Commit{}));
  host.facts.is_current = true;
  return {};
}

void Crew::show_summary() {
  report.heading("Summary");
  control::Table table({"HOST", "NODE", "RELEASE", "HAS", "PREFIX"});
  for (const Host* host : targets()) {
    const Record& record = host->facts.installed;
    const bool has_any = !record.release.empty();
    table.add({host->name(), has_any && host->node_id != 0 ? std::to_string(host->node_id) : "-",
               has_any ? record.release : "none", has_any ? roles_of(record) : "-",
               has_any ? host->facts.prefix : "-"});
  }
  report.say(table.text());
}

void Crew::disband() {
  Hosts all;
  std::transform(hosts_.begin(), hosts_.end(), std::back_inserter(all),
                 [](Host& host) { return &host; });
  std::ignore = on_each(all,
                        [](Host& host) {
                          host.leave();
                          return Result<>();
                        },
                        {.at_once = 64});
  if (has_begun_ && options.mode != Mode::build_packages) {
    show_summary();
  }
  report.print_notes();
}

}  // namespace porpoise::sia
