// porpoise mpirun: Open MPI's mpirun, with the settings that put its ranks on the fabric.
//
// mpirun gets the user's words unchanged, and our settings as variables, which those words
// override. It starts each rank through `porpoise mpirun --as-rank`, which picks the node on that
// rank's host.
#include <unistd.h>

#include "control/files.hpp"
#include "networkmgr/cli/become.hpp"
#include "networkmgr/cli/commands.hpp"
#include "networkmgr/cli/manager_access.hpp"
#include "sisci/local/blocking_client.hpp"
#include "sisci/local/other_hosts.hpp"

namespace porpoise::cli {
namespace {

using Nodes = std::vector<NodeId>;

constexpr const char* kMpirunFooter =
    R"(All that follows --nodes is for Open MPI's mpirun, which must be installed. The ranks take the
nodes in turn. Examples:
  porpoise mpirun -np 4 ./solver input.dat
  porpoise mpirun --nodes 8,12 -np 2 --bind-to none ./solver)";

Result<Nodes> parse_node_list(std::string_view text) {
  Nodes nodes;
  for (const std::string& item : CLI::detail::split(std::string(text), ',')) {
    nodes.push_back(TRY(parse_node_id(item)));
  }
  if (nodes.empty()) {
    return fail(Errc::invalid_argument, "the list has no node");
  }
  return nodes;
}

/// Those of `wanted`, in its order, that are `among` these; by default all of these.
Nodes chosen_nodes(const std::optional<Nodes>& wanted, const Nodes& among) {
  Nodes nodes = wanted.value_or(among);
  std::erase_if(nodes, [&](NodeId node) { return std::ranges::count(among, node) == 0; });
  return nodes;
}

Result<std::filesystem::path> provider_dir() {
  const std::filesystem::path file = lib_dir() / "libfabric/libporpoise-fi.so";
  if (!control::exists(file)) {
    return fail(Errc::not_found, "{} is missing; build Porpoise with libfabric-dev installed",
                file.native());
  }
  if (file.native().find(':') != std::string::npos) {
    return fail(Errc::invalid_argument, "libfabric cannot load {}, since its path has a colon",
                file.native());
  }
  return file.parent_path();
}

bool is_on_path(const std::string& program) {
  return std::ranges::any_of(CLI::detail::split(variable("PATH"), ':'), [&](const auto& dir) {
    return ::access((std::filesystem::path(dir) / program).c_str(), X_OK) == 0;
  });
}

void put_first(const char* name, const std::string& item) {
  const std::string list = variable(name);
  ::setenv(name, (list.empty() ? item : item + ":" + list).c_str(), 1);
}

Result<int> become_rank(const std::optional<Nodes>& wanted, std::vector<std::string> words) {
  const Nodes here = chosen_nodes(wanted, TRY(local::list_nodes(local::find_runtime_dir())));
  if (here.empty()) {
    return fail(Errc::no_such_node, "a rank was started on a host that has none of its --nodes");
  }
  const auto rank = std::strtoull(variable("OMPI_COMM_WORLD_LOCAL_RANK").c_str(), nullptr, 10);
  TRY(choose_cluster(here[rank % here.size()]));
  put_first("FI_PROVIDER_PATH", TRY(provider_dir()));
  // Open MPI reports any failure as MPI_ERR_INTERN, so the provider has to tell the cause.
  if (variable("FI_LOG_LEVEL").empty()) {
    ::setenv("FI_LOG_LEVEL", "warn", 1);
    ::setenv("FI_LOG_PROV", "porpoise", 0);
  }
  // mpirun also looks in the working directory.
  if (std::string& program = words.front();
      program.find('/') == std::string::npos && !is_on_path(program)) {
    program.insert(0, "./");
  }
  return execute(std::move(words));
}

/// mpirun's list of the hosts that have the nodes, or nothing if all are on this one.
Result<std::string> hosts_of(const std::optional<Nodes>& wanted) {
  const std::filesystem::path dir = local::find_runtime_dir();
  const Nodes here = TRY(local::list_nodes(dir));
  const Nodes used_here = chosen_nodes(wanted, here);
  for (const NodeId node : used_here) {
    TRY(local::connect_to_manager(dir, node));
  }
  auto manager =
      TRY(local::BlockingClient::connect(dir, (used_here.empty() ? here : used_here).front()));
  std::map<NodeId, std::string> hosts;
  for (const local::OtherHost& other : TRY(local::list_other_hosts(manager))) {
    hosts[other.node] = local::host_of(other);
  }
  for (const NodeId node : here) {
    hosts[node] = "localhost";
  }
  Nodes all;
  std::ranges::transform(hosts, std::back_inserter(all), [](auto& each) { return each.first; });
  std::string list;
  for (const NodeId node : wanted.value_or(all)) {
    if (!hosts.contains(node)) {
      return fail(Errc::no_such_node, "the cluster has no node {}; its nodes are {}", number(node),
                  nodes_text(all));
    }
    // The star stands for as many slots as the host has cores.
    if (const std::string item = "," + hosts[node] + ":*"; list.find(item) == std::string::npos) {
      list += item;
    }
  }
  return list == ",localhost:*" ? "" : list.substr(1);
}

std::string rank_starter(const std::optional<Nodes>& wanted) {
  std::string starter = bin_dir() / "porpoise";
  // mpirun splits the command at spaces, with no way to quote one.
  if (starter.find(' ') != std::string::npos) {
    put_first("PATH", bin_dir());
    starter = "porpoise";
  }
  starter += " mpirun --as-rank";
  for (const NodeId& node : wanted ? std::span(*wanted) : std::span<const NodeId>()) {
    starter += fmt::format("{}{}", &node == wanted->data() ? " --nodes=" : ",", number(node));
  }
  return starter + " --";
}

bool names_a_host_file(const std::vector<std::string>& words) {
  return std::ranges::any_of(words, [](const std::string& word) {
    return word.starts_with('-') && (word.ends_with("-hostfile") || word.ends_with("-machinefile"));
  });
}

Result<int> launch(const std::optional<Nodes>& wanted, std::vector<std::string> words) {
  TRY(provider_dir());
  const std::string hosts = TRY(hosts_of(wanted));
  if (!is_on_path("mpirun")) {
    return fail(Errc::not_found, "mpirun is not on the PATH; install Open MPI (openmpi-bin)");
  }
  std::map<std::string, std::string> settings{{"pml", "cm"},
                                              {"mtl", "ofi"},
                                              {"mtl_ofi_provider_include", "porpoise"},
                                              {"osc", "sm,pt2pt"},
                                              {"rmaps_base_oversubscribe", "1"}};
  if (!hosts.empty() && !names_a_host_file(words)) {
    settings["orte_default_dash_host"] = hosts;
    settings["rmaps_base_mapping_policy"] = "node";
  }
  for (const auto& [name, value] : settings) {
    ::setenv(("OMPI_MCA_" + name).c_str(), value.c_str(), 0);
  }
  ::setenv("OMPI_MCA_orte_fork_agent", rank_starter(wanted).c_str(), 1);
  if (hosts.empty()) {
    TRY(choose_cluster(wanted ? std::optional(wanted->front()) : std::nullopt));
  }
  words.insert(words.begin(), "mpirun");
  return execute(std::move(words));
}

}  // namespace

std::size_t count_mpirun_options(std::span<char*> words) {
  std::size_t count = 0;
  while (count < words.size()) {
    const std::string_view word = words[count];
    if (word != "--nodes" && !word.starts_with("--nodes=") && word != "--as-rank" &&
        word != "--help" && word != "-h") {
      break;
    }
    count += word == "--nodes" ? 2U : 1U;
  }
  return std::min(count, words.size());
}

void add_mpirun_command(CLI::App& app, std::span<char*> rest) {
  CLI::App& mpirun = *app.add_subcommand("mpirun", "Run an MPI program on the nodes");
  const auto nodes = std::make_shared<std::optional<Nodes>>();
  add_parsed(mpirun, "--nodes", *nodes, parse_node_list, "The nodes to use (default: all)")
      ->type_name("ID,...");
  const CLI::Option* as_rank = mpirun.add_flag("--as-rank")->group("");
  mpirun.footer(kMpirunFooter);
  set_action(mpirun, [nodes, as_rank, rest]() -> Result<int> {
    const bool has_dashes = !rest.empty() && rest.front() == std::string_view("--");
    std::vector<std::string> words(rest.begin() + (has_dashes ? 1 : 0), rest.end());
    if (words.empty()) {
      throw CLI::RequiredError("A PROGRAM to run");
    }
    return as_rank->count() != 0 ? become_rank(*nodes, std::move(words))
                                 : launch(*nodes, std::move(words));
  });
}

}  // namespace porpoise::cli
