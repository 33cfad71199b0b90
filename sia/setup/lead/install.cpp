// --install-all, --install-node and --install-frontend.
#include "control/files.hpp"
#include "sia/setup/lead/builds.hpp"
#include "sia/setup/lead/health.hpp"
#include "sia/setup/lead/modes.hpp"
#include "sisci/os/parse.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::sia {
namespace {

bool has_card(const Crew& crew, const Host& host) {
  return crew.options.with_virtual_ntb || !host.facts.cards.empty();
}

Hosts nodes_without_cards(const Crew& crew) {
  return those_of(crew.nodes(), [&](const Host& host) { return !has_card(crew, host); });
}

bool can_share_memory(const Hosts& nodes) {
  const std::string& domain = nodes.front()->facts.shm_domain;
  return nodes.size() == 1 || (!domain.empty() && those_of(nodes, [&](const Host& host) {
                                                    return host.facts.shm_domain != domain;
                                                  }).empty());
}

Result<std::string> choose_fabric(const Crew& crew) {
  const bool fits_shm = can_share_memory(crew.nodes());
  if (crew.options.fabric == "shm" && !fits_shm) {
    return fail(Errc::invalid_argument,
                "shm joins only containers on one host, and {} do not share /run/porpoise; "
                "bind-mount one folder there in each",
                names_of(crew.nodes()));
  }
  const bool has_no_card = nodes_without_cards(crew).size() == crew.nodes().size();
  return !crew.options.fabric.empty() ? crew.options.fabric
         : !has_no_card               ? "ntb"
         : fits_shm                   ? "shm"
                                      : "eth";
}

/// For `porpoise config init`.
Words cluster_arguments(const Options& options, const std::optional<Address>& manager,
                        const std::string& fabric) {
  Words words;
  for (const auto& [option, value] : {std::pair{"--manager", manager ? manager->in_config() : ""},
                                      {"--fabric", fabric},
                                      {"--fabrics", options.fabrics},
                                      {"--encapsulation", options.encapsulation},
                                      {"--interfaces", options.interfaces},
                                      {"--topology", options.topology}}) {
    if (!value.empty()) {
      words.insert(words.end(), {option, value});
    }
  }
  if (options.eth_fallback) {
    words.emplace_back("--eth-fallback");
  }
  for (const Address& node : options.nodes) {
    words.push_back(node.in_config());
  }
  return words;
}

/// A cluster keeps its configuration, so that must suit the hosts and the options.
Result<> check_kept_fabric(const Crew& crew) {
  Host& frontend = *crew.frontend();
  if (!frontend.facts.membership.has_cluster || !frontend.facts.is_current) {
    return {};
  }
  const std::string kept = TRY(health_seen_by(frontend)).fabric;
  const bool is_outgrown = kept == "shm" && !can_share_memory(crew.nodes());
  const std::string needed = is_outgrown ? TRY(choose_fabric(crew)) : crew.options.fabric;
  if (kept.empty() || needed.empty() || kept == needed) {
    return {};
  }
  return fail(
      Errc::invalid_state,
      "{}: its cluster has the {} fabric, but this run needs {}; write \"{}\" for \"{}\" in "
      "/etc/porpoise/cluster.toml there and run `porpoise config apply`, or "
      "--uninstall --purge first",
      frontend.name(), kept, needed, needed, kept);
}

std::string manager_of(const Membership& own) {
  return own.manager.empty() ? "another host" : host_of(own.manager);
}

Result<> check_membership(const Membership& cluster, const Host& host) {
  const Membership& own = host.facts.membership;
  if (!own.authority.empty() && (own.authority != cluster.authority || !cluster.has_cluster)) {
    return fail(Errc::id_in_use,
                "its /etc/porpoise belongs to the cluster of {}; name that host with --frontend, "
                "or run --uninstall --purge for this one first",
                manager_of(own));
  }
  for (const Member& member : cluster.members) {
    if (member.key == own.key && &member != find_member(cluster, host.address().in_config())) {
      return fail(Errc::id_in_use,
                  "it is node {} already, which the cluster calls {}; give that name, or change it "
                  "in cluster.toml first",
                  member.node, member.host);
    }
  }
  return {};
}

Result<> check_newcomer(const Crew& crew, const Host& host) {
  const Facts& facts = host.facts;
  if (!facts.installed.release.empty() && facts.installed.sources != crew.payload.checksum) {
    return fail(Errc::invalid_state, "it has {} release {}; use --upgrade first",
                facts.installed.release == this_release() ? "another build of" : "the",
                facts.installed.release);
  }
  if (!facts.unknown_names.empty()) {
    return fail(Errc::not_found,
                "it cannot look up {}; the hosts call each other by the names that you give, so "
                "add those to DNS or its /etc/hosts, or give addresses",
                join(facts.unknown_names, ", "));
  }
  return crew.options.mode == Mode::install_all
             ? check_membership(crew.frontend()->facts.membership, host)
             : Result<>();
}

void note_shortcomings(Crew& crew, const Builds& builds) {
  for (const Host* host : crew.targets()) {
    const Facts& facts = host->facts;
    if (facts.is_system && !facts.has_systemd) {
      crew.report.note(host->name(),
                       "systemd does not run, so nothing will start the daemons again after a "
                       "reboot or a crash; their logs are /var/log/dis_*.log");
    }
    if (facts.is_system && host->is_node && !has_card(crew, *host)) {
      crew.report.note(host->name(), builds.wants_modules(*host)
                                         ? "no NTB card was found"
                                         : "no NTB card was found, so all but the modules is "
                                           "installed; run this again once there is one");
    }
  }
}

/// Everything up to where the first host changes. Nothing for a dry run.
Result<std::optional<Builds>> prepare(Crew& crew, const Words& last_steps) {
  TRY(on_each(crew.targets(), [&](Host& host) { return check_newcomer(crew, host); },
              {.goes_on = true}));
  Builds builds = TRY(Builds::plan(crew));
  Words plan = builds.steps();
  for (const Host* host : crew.targets()) {
    const Facts& facts = host->facts;
    plan.push_back(fmt::format("{} {} in {} on {}{}.", facts.is_current ? "Keep" : "Install",
                               this_release(), facts.prefix, host->name(),
                               !facts.is_system ? ", with no services and no modules"
                               : host->is_node && host->is_frontend ? ", as frontend and node"
                               : host->is_node                      ? ", as a node"
                                                                    : ", as frontend"));
  }
  plan.insert(plan.end(), last_steps.begin(), last_steps.end());
  note_shortcomings(crew, builds);
  if (!TRY(crew.agree_on(plan))) {
    return std::nullopt;
  }
  TRY(builds.make_and_stage());
  crew.report.heading("Installing");
  return builds;
}

Result<> start_frontend(Crew& crew, const Words& new_cluster) {
  Host& frontend = *crew.frontend();
  Activate request{.as_frontend = true, .access = crew.options.access};
  if (!frontend.facts.membership.has_cluster) {
    request.new_cluster = new_cluster;
  }
  TRY(blame(frontend, frontend.ask(request)));
  return blame(frontend, Crew::commit(frontend));
}

Result<> start_node(const Crew& crew, const Builds& builds, Host& host, const Files& files) {
  TRY(host.ask(Activate{.as_node = true,
                        .node_files = files,
                        .modules = builds.modules_for(host),
                        .with_virtual_ntb = crew.options.with_virtual_ntb,
                        .access = crew.options.access}));
  return Crew::commit(host);
}

/// Each key goes from the frontend to its own node alone, and then only that has it.
Result<> start_nodes(Crew& crew, const Builds& builds) {
  Host& frontend = *crew.frontend();
  std::map<const Host*, Files> folders;
  for (Host* node : crew.nodes()) {
    const Enrolment enrolment = TRY(blame(
        frontend, frontend.ask(Enrol{node->address().in_config(), node->facts.membership.key})));
    node->node_id = enrolment.node;
    folders[node] = enrolment.files;
  }
  // After a failure the keys stay on the frontend, for the next run.
  TRY(on_each(crew.nodes(),
              [&](Host& node) { return start_node(crew, builds, node, folders.at(&node)); },
              {.goes_on = true}));
  for (const Host* node : crew.nodes()) {
    TRY(blame(frontend, frontend.ask(ForgetKey{node->node_id})));
  }
  return {};
}

Result<std::string> finish_cluster(Crew& crew) {
  Host& frontend = *crew.frontend();
  crew.report.heading("Waiting for the cluster");
  const Hosts cardless = nodes_without_cards(crew);
  const auto lacks_cards = [&](const Health& health) {
    return health.fabric == "ntb" && !cardless.empty();
  };
  const Health health =
      TRY(await_health(crew, frontend, "The cluster was not UP", [&](const Health& now) {
        const Hosts absent = those_of(crew.nodes(), [&](const Host& node) {
          return !now.has_this_release(node.node_id) ||
                 (has_card(crew, node) && now.nodes.at(node.node_id).cannot_start);
        });
        return absent.empty() && !now.fabric.empty() && (now.state == "UP" || lacks_cards(now));
      }));
  if (health.state != "UP") {
    TRY(test_alone(crew, frontend));
    return fmt::format(
        "Porpoise is installed, and every node has called the network manager. But with no NTB "
        "card in {}, the cluster is {}, and its pairs were not tested.",
        names_of(cardless), health.state);
  }
  TRY(test_cluster(crew, frontend));
  return fmt::format("The cluster is UP. Watch it with `porpoise status` on {}.", frontend.name());
}

Result<Files> read_node_folder(const std::filesystem::path& folder) {
  constexpr std::size_t kLargest = std::size_t{1} << 20;
  Files files;
  files["node.json"] = TRY(control::read_file(folder / "node.json", kLargest));
  const Json seed = Json::parse(files["node.json"], nullptr, false);
  if (!seed.is_object() || !seed.value("node", Json()).is_number_unsigned()) {
    return fail(Errc::invalid_argument, "{} names no node; copy it from the frontend again",
                (folder / "node.json").native());
  }
  const std::string stem = "node-" + seed["node"].dump();
  for (const std::string& name : Words{"ca.pem", stem + ".pem", stem + ".key"}) {
    files[name] = TRY(control::read_file(folder / name, kLargest));
  }
  return files;
}

unsigned node_of(const Files& folder) {
  return Json::parse(folder.at("node.json")).value("node", 0U);
}

/// A node's key is nowhere else, so another's must not replace it.
Result<> check_same_node(const Membership& own, const Files& folder) {
  if (!own.authority.empty() && own.authority != folder.at("ca.pem")) {
    return fail(Errc::id_in_use,
                "its /etc/porpoise belongs to the cluster of {}, and that folder to another; run "
                "--uninstall --purge first",
                manager_of(own));
  }
  if (own.node != 0 && own.node != node_of(folder)) {
    return fail(Errc::id_in_use,
                "it is node {}, and that folder is node {}'s; give its own, or run --uninstall "
                "--purge first",
                own.node, node_of(folder));
  }
  return {};
}

}  // namespace

Result<std::string> install_all(Crew& crew) {
  const Host& frontend = *crew.frontend();
  const std::string fabric = TRY(choose_fabric(crew));
  TRY(check_kept_fabric(crew));
  const std::string configuration =
      frontend.facts.membership.has_cluster
          ? fmt::format("Keep the configuration on {}, and add the hosts that it lacks.",
                        frontend.name())
          : fmt::format("Write a configuration for the {} fabric on {}.", fabric, frontend.name());
  const std::optional<Builds> builds = TRY(prepare(
      crew, {configuration, "Give each node its key, start the services, and test all pairs."}));
  if (!builds) {
    return "";
  }
  TRY(start_frontend(crew, cluster_arguments(crew.options, frontend.address(), fabric)));
  TRY(start_nodes(crew, *builds));
  return finish_cluster(crew);
}

Result<std::string> install_node(Crew& crew) {
  Host& host = *crew.nodes().front();
  const std::string& folder = crew.options.node_folder;
  if (!folder.empty() && !host.facts.is_system) {
    return fail(Errc::invalid_argument,
                "--config needs root; or install without it, and run `dis_nodemgr --config-dir`");
  }
  const Files files = folder.empty() ? Files() : TRY(read_node_folder(folder));
  if (!files.empty()) {
    TRY(blame(host, check_same_node(host.facts.membership, files)));
  }
  const std::optional<Builds> builds = TRY(prepare(crew, {"Test it on a private cluster."}));
  if (!builds) {
    return "";
  }
  TRY(blame(host, start_node(crew, *builds, host, files)));
  TRY(test_alone(crew, host));
  if (!host.facts.is_system) {
    return fmt::format("Porpoise is installed. Add {}/bin to your PATH, and try `porpoise demo`.",
                       host.facts.prefix);
  }
  if (files.empty() && host.node_id == 0) {
    return "Porpoise is installed. To join a cluster, run this again with --config and this node's "
           "folder from the frontend. To try it alone, run `porpoise demo`.";
  }
  host.node_id = files.empty() ? host.node_id : node_of(files);
  return "The node is running. Once all are, run `porpoise test` on the frontend.";
}

Result<std::string> install_frontend(Crew& crew) {
  const Options& options = crew.options;
  const bool has_cluster = crew.frontend()->facts.membership.has_cluster;
  const bool makes_cluster = !has_cluster && !options.nodes.empty();
  if (!TRY(prepare(crew, {makes_cluster ? "Write the cluster's configuration."
                                        : "Leave any configuration as it is."}))) {
    return "";
  }
  TRY(start_frontend(crew, makes_cluster
                               ? cluster_arguments(options, options.frontend, options.fabric)
                               : Words()));
  TRY(test_alone(crew, *crew.frontend()));
  if (!has_cluster && !makes_cluster) {
    return "Porpoise is installed. Run this again with --nodes, to make a cluster.";
  }
  return "The network manager is running. Copy each node's folder from /etc/porpoise/nodes to its "
         "host, and run --install-node --config FOLDER there. Then delete the folder on both "
         "hosts, since it holds the node's key.";
}

}  // namespace porpoise::sia
