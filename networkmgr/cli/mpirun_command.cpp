// porpoise mpirun: Open MPI's mpirun, with the settings that put its ranks on the fabric.
//
// mpirun gets the user's words unchanged, and our settings as variables, which those words
// override. It starts each rank through `porpoise mpirun --as-rank`, which picks the node on that
// rank's host.
#include <sys/mman.h>
#include <unistd.h>

#include <set>

#include "control/files.hpp"
#include "control/installation.hpp"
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
  const std::filesystem::path file = control::lib_dir() / "libfabric/libporpoise-fi.so";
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

bool is_program(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(file, ignored) && ::access(file.c_str(), X_OK) == 0;
}

/// As mpirun looks for it: in its --path, the PATH and the working directory.
std::optional<std::string> find_program(const std::string& name) {
  const std::string folders = name.find('/') != std::string::npos
                                  ? "."
                                  : variable("OMPI_exec_path") + ":" + variable("PATH") + ":.";
  for (const std::string& folder : CLI::detail::split(folders, ':')) {
    if (const auto file = std::filesystem::path(folder) / name;
        !folder.empty() && is_program(file)) {
      return file;
    }
  }
  return std::nullopt;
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
    ::setenv("FI_LOG_SUBSYS", "ep_ctrl", 0);  // The core of libfabric 2 ignores that filter.
  }
  words.front() = find_program(words.front()).value_or(words.front());
  return execute(std::move(words));
}

Result<std::vector<std::string>> hosts_of(const std::optional<Nodes>& wanted) {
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
    hosts[other.node] = host_of(other.address);
  }
  for (const NodeId node : here) {
    hosts[node] = "localhost";
  }
  Nodes all;
  std::ranges::transform(hosts, std::back_inserter(all), [](auto& each) { return each.first; });
  std::vector<std::string> list;
  for (const NodeId node : wanted.value_or(all)) {
    if (!hosts.contains(node)) {
      return fail(Errc::no_such_node, "the cluster has no node {}; its nodes are {}", number(node),
                  nodes_text(all));
    }
    if (std::ranges::count(list, hosts[node]) == 0) {
      list.push_back(hosts[node]);
    }
  }
  return list;
}

Result<std::string> host_list(const std::vector<std::string>& hosts) {
  std::string list;
  for (const std::string& host : hosts) {
    if (host.find(':') != std::string::npos) {
      return fail(Errc::not_supported, "mpirun takes no IPv6 address such as {}; use --host", host);
    }
    list += (list.empty() ? "" : ",") + host + ":*";  // As many slots as it has cores.
  }
  return list;
}

std::string rank_starter(const std::optional<Nodes>& wanted) {
  std::string starter = control::own_dir() / "porpoise";
  // mpirun splits the command at spaces, with no way to quote one.
  if (starter.find(' ') != std::string::npos) {
    put_first("PATH", control::own_dir());
    starter = "porpoise";
  }
  starter += " mpirun --as-rank";
  for (const NodeId& node : wanted ? std::span(*wanted) : std::span<const NodeId>()) {
    starter += fmt::format("{}{}", &node == wanted->data() ? " --nodes=" : ",", number(node));
  }
  return starter + " --";
}

/// The names of the options before the program, without their dashes.
std::set<std::string> options_among(const std::vector<std::string>& words) {
  std::set<std::string> options;
  for (std::size_t at = 0; at < words.size() && !find_program(words[at]); ++at) {
    if (const std::string& word = words[at]; word.starts_with('-')) {
      options.insert(word.substr(word.starts_with("--") ? 2 : 1));
      at += word.ends_with("mca") ? 2U : 0U;  // Its value may be a program too.
    }
  }
  return options;
}

/// mpirun passes only its own variables on to other hosts.
std::vector<std::string> forwarding_options() {
  std::vector<std::string> words;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const std::string_view text = *entry;
        text.starts_with("FI_PORPOISE_") || text.starts_with("FI_LOG_")) {
      words.insert(words.end(), {"-x", std::string(text.substr(0, text.find('=')))});
    }
  }
  return words;
}

void set_default(const std::string& setting, const std::string& value) {
  ::setenv(("OMPI_MCA_" + setting).c_str(), value.c_str(), 0);
}

/// Open MPI 5 leaves the placing of ranks to PRRTE, which has other names for the settings.
void set_prrte_default(const std::string& setting, const std::string& value) {
  ::setenv(("PRTE_MCA_" + setting).c_str(), value.c_str(), 0);
}

/// The path of a file that lists them, and that mpirun inherits.
Result<std::string> host_file(const std::vector<std::string>& hosts) {
  std::string text;
  for (const std::string& host : hosts) {
    text += host + "\n";
  }
  os::Fd file(::memfd_create("hosts", 0));
  if (!file || ::write(file.get(), text.data(), text.size()) != std::ssize(text)) {
    return fail_errno(errno, "list the hosts for mpirun");
  }
  std::string path = file.proc_path();
  file.release();
  return path;
}

/// Without `hosts`, they are this one or the user's.
Result<> place_ranks(const std::vector<std::string>& hosts, bool oversubscribes) {
  std::string policy;
  if (!hosts.empty()) {
    policy = "node";
    set_default("orte_default_dash_host", TRY(host_list(hosts)));
    set_default("rmaps_base_mapping_policy", policy);
    set_prrte_default("prte_default_hostfile", TRY(host_file(hosts)));
  }
  if (oversubscribes) {
    policy += ":oversubscribe";
    set_default("rmaps_base_oversubscribe", "1");
  }
  if (!policy.empty()) {
    set_prrte_default("rmaps_default_mapping_policy", policy);
  }
  return {};
}

Result<int> launch(const std::optional<Nodes>& wanted, const std::vector<std::string>& words) {
  TRY(provider_dir());
  const std::vector<std::string> hosts = TRY(hosts_of(wanted));
  if (!find_program("mpirun")) {
    return fail(Errc::not_found, "mpirun is not on the PATH; install Open MPI (openmpi-bin)");
  }
  const auto has = [options = options_among(words)](auto... names) {
    return (options.contains(names) || ...);
  };
  std::vector<std::string> our_hosts;
  if (hosts == std::vector<std::string>{"localhost"}) {
    TRY(choose_cluster(wanted ? std::optional(wanted->front()) : std::nullopt));
  } else if (!has("H", "host", "hostfile", "machinefile", "rf", "rankfile")) {
    our_hosts = hosts;
  }
  TRY(place_ranks(our_hosts, !has("nooversubscribe")));
  set_default("pml", "cm");
  set_default("mtl", "ofi");
  set_default("mtl_ofi_provider_include", "porpoise");
  set_default("osc", "^rdma,ucx");  // Open MPI 5 refuses to start if pt2pt is named.
  const std::string starter = rank_starter(wanted);
  ::setenv("OMPI_MCA_orte_fork_agent", starter.c_str(), 1);
  ::setenv("PRTE_MCA_odls_base_exec_agent", starter.c_str(), 1);
  std::vector<std::string> command = forwarding_options();
  command.insert(command.begin(), "mpirun");
  command.insert(command.end(), words.begin(), words.end());
  return execute(std::move(command));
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
    return as_rank->count() != 0 ? become_rank(*nodes, std::move(words)) : launch(*nodes, words);
  });
}

}  // namespace porpoise::cli
