#include "tests/rig/cluster.hpp"

#include <sys/socket.h>

#include <array>
#include <iostream>
#include <nlohmann/json.hpp>

#include "sisci/local/blocking_client.hpp"
#include "tests/rig/expect.hpp"
#include "tests/rig/hosts.hpp"
#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

namespace fs = std::filesystem;

// Leaves a shell behind, out of reach of whatever kills the test. If the returned socket closes
// without a line having been sent, that shell takes the cluster down.
os::Fd hire_janitor(const fs::path& home, const Environment& environment) {
  constexpr const char* kScript = R"(read -r line || { "$0" local down; rm -rf -- "$1"; })";
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  os::Fd ours(ends[0]);
  const os::Fd theirs(ends[1]);
  const Arguments command{"setsid", "--fork", "sh", "-c", kScript, program("porpoise"), home};
  EXPECT_TRUE(exits(Process(command, environment, theirs.get()).finish(), 0));
  return ours;
}

std::string logs_in(const fs::path& directory) {
  std::string logs;
  for (const auto& name : names_in(directory)) {
    if (name.ends_with(".log")) {
      logs.append("--- ").append(name).append("\n").append(read_file(directory / name));
    }
  }
  return logs;
}

}  // namespace

const char* local_fabric() {
  const char* given = ::secure_getenv("PORPOISE_TEST_FABRIC");
  return given != nullptr ? given : "shm";
}

Cluster::Cluster(ClusterOptions options)
    : options_(std::move(options)),
      runtime_dir_(is_borrowed() ? local::find_runtime_dir() : home_.path() / options_.directory) {
  if (is_borrowed()) {
    return;
  }
  lifeline_ = hire_janitor(home_.path(), environment());
  // Other users may pass through, but see nothing.
  fs::create_directories(runtime_dir_);
  for (auto step = runtime_dir_; step != home_.path().parent_path(); step = step.parent_path()) {
    fs::permissions(step, fs::perms::owner_all | fs::perms::group_exec | fs::perms::others_exec);
  }
  try {
    if (options_.nodes > 0) {
      up();
    }
  } catch (const std::exception&) {
    take_down();
    throw;
  }
}

Cluster::~Cluster() {
  try {
    if (is_borrowed()) {
      give_back();
      return;
    }
    take_down();
    ::send(lifeline_.get(), "\n", 1, MSG_NOSIGNAL);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

void Cluster::take_down() const {
  const std::string logs = logs_in(runtime_dir_);
  EXPECT_FALSE(logs.find("Sanitizer") != std::string::npos ||
               logs.find("runtime error:") != std::string::npos)
      << "a sanitizer stopped a node manager";
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    std::cerr << logs;
  }
  EXPECT_TRUE(exits(porpoise({"local", "down"}), 0));
}

void Cluster::give_back() const {
  restart_borrowed_managers();
  for (const auto& [node, adapter] : std::exchange(disabled_, {})) {
    link_up(node, adapter);
  }
  auto manager = ok(local::BlockingClient::connect(runtime_dir_, kNear));
  EXPECT_TRUE(eventually([&] { return ok(manager.ask(local::GetStatus{})).memory == 0; }))
      << "memory has leaked, or another program uses the cluster";
}

void Cluster::restart_borrowed_managers() const {
  const std::set<NodeId> nodes = std::exchange(killed_, {});
  for (const NodeId node : nodes) {
    start_manager_on(host_of(node));
  }
  for (const NodeId node : nodes) {
    EXPECT_TRUE(eventually([&] { return status_if_running(node).has_value(); }));
  }
}

std::vector<NodeId> Cluster::first_nodes() const {
  std::vector nodes{kNear, kFar, kThird};
  nodes.resize(std::min<std::size_t>(3, is_borrowed() ? other_hosts().size() + 1 : options_.nodes));
  return nodes;
}

Environment Cluster::environment() const { return {{"PORPOISE_RUNTIME_DIR", runtime_dir_}}; }

Outcome Cluster::porpoise(const Arguments& arguments, NodeId node) const {
  Arguments command{program("porpoise")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return run(on_host(is_borrowed() ? host_of(node) : "", command), environment());
}

void Cluster::require(const Arguments& arguments, NodeId node) const {
  if (const Outcome outcome = porpoise(arguments, node); outcome.status != 0) {
    throw std::runtime_error("porpoise " + testing::PrintToString(arguments) + ": " +
                             testing::PrintToString(outcome));
  }
}

SessionOptions Cluster::on(NodeId node, SessionOptions options) const {
  options.node = node;
  options.runtime_dir = runtime_dir_;
  return options;
}

Session Cluster::open(NodeId node, SessionOptions options) const {
  return ok(Session::open(on(node, std::move(options))));
}

Remote<Session> Cluster::start(NodeId node, SessionOptions options,
                               const PeerOptions& process) const {
  PeerOptions placed = process;
  placed.host = is_borrowed() ? host_of(node) : "";
  return Peer(placed).make([](const SessionOptions& given) { return ok(Session::open(given)); },
                           on(node, std::move(options)));
}

void Cluster::up() const {
  if (is_borrowed()) {
    restart_borrowed_managers();
    return;
  }
  Arguments command{"local",     "up",
                    "--nodes",   text(options_.nodes),
                    "--fabric",  options_.fabric.substr(0, 3),
                    "--fabrics", text(options_.fabrics)};
  if (options_.fabric.starts_with("eth_")) {
    command.insert(command.end(), {"--encapsulation", options_.fabric.substr(4)});
  }
  if (!options_.user_quota.empty()) {
    command.insert(command.end(), {"--user-quota", options_.user_quota});
  }
  if (!options_.managed) {
    command.emplace_back("--no-manager");
  }
  require(command);
}

void Cluster::set_link(const char* state, NodeId node, AdapterNo adapter) const {
  require({"link", state, "--node", text(node), "--adapter", text(adapter)}, node);
}

void Cluster::link_down(NodeId node, AdapterNo adapter) const {
  disabled_.emplace(node, adapter);
  set_link("down", node, adapter);
}

void Cluster::link_up(NodeId node, AdapterNo adapter) const {
  set_link("up", node, adapter);
  disabled_.erase({node, adapter});
}

void Cluster::kill_manager(NodeId node) const {
  const pid_t manager = status(node).pid;
  if (!is_borrowed()) {
    kill_and_wait(manager);
    return;
  }
  killed_.insert(node);
  EXPECT_TRUE(exits(run(on_host(host_of(node), {"sh", "-c", "kill -KILL " + text(manager)})), 0));
  EXPECT_TRUE(eventually([&] { return !status_if_running(node); }));
}

NodeStatus Cluster::status(NodeId node) const {
  if (const std::optional<NodeStatus> found = status_if_running(node)) {
    return *found;
  }
  throw std::runtime_error("node " + text(node) + " does not run");
}

std::optional<NodeStatus> Cluster::status_if_running(NodeId node) const {
  const Outcome outcome = porpoise({"status", "--json"}, node);
  const auto report = nlohmann::json::parse(outcome.out);
  for (const auto& entry : report.at("nodes")) {
    if (entry.at("node") == static_cast<unsigned>(node) && entry.at("running") == true) {
      return NodeStatus{.pid = entry.at("pid"),
                        .programs = entry.at("programs"),
                        .segments = entry.at("segments"),
                        .memory_bytes = entry.at("memory_bytes")};
    }
  }
  return std::nullopt;
}

}  // namespace porpoise::test
